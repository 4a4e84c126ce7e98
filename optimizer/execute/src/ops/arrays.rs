//! `TensorArray` ops. An array is a resource with write-once elements. A dummy `flow` tensor orders its ops.

use grapline_ir::{Op, Tensor};
use rustc_hash::FxHashSet;

use super::{Elements, Outputs, Task, elements::ElementShape, one};
use crate::{
    datum::Datum,
    error::{Result, raised, require},
};

pub(crate) struct TensorArray {
    elements: Elements,
    may_grow: bool,
    has_one_shape: bool,
    clears_after_read: bool,
    cleared: FxHashSet<usize>,
}

impl TensorArray {
    fn write(&mut self, index: usize, item: Tensor) -> Result<()> {
        let is_written = self.cleared.contains(&index) || matches!(self.elements.get(index), Ok(Some(_)));
        require(!is_written, "an element is written twice")?;
        if self.has_one_shape {
            self.elements.shape = self.elements.shape.merged(&ElementShape::of(item.shape()))?;
        }
        self.elements.set(index, Some(item), self.may_grow)
    }
}

impl Task<'_, '_, '_> {
    /// The first input.
    fn array(&mut self) -> Result<&mut TensorArray> {
        let Datum::Array(number) = self.inputs[0] else { return Err(raised("its first input is not a TensorArray")) };
        let array = &mut self.executor.session.state.arrays[number];
        let fits = self.operation.dtype("dtype").is_none_or(|dtype| dtype == array.elements.dtype);
        require(fits, "the array has a different dtype")?;
        Ok(array)
    }

    pub(super) fn declared(&self, attr: &str) -> ElementShape {
        ElementShape(self.operation.shape(attr).and_then(|shape| shape.0.clone()))
    }

    /// An element that was never written reads as zeros.
    fn element(&mut self, index: usize) -> Result<Tensor> {
        let array = self.array()?;
        require(!array.cleared.contains(&index), "an element is read twice, and `clear_after_read` is set")?;
        let (item, dtype) = (array.elements.get(index)?.cloned(), array.elements.dtype);
        if array.clears_after_read {
            array.cleared.insert(index);
            array.elements.set(index, None, false)?;
        }
        match item {
            Some(item) => Ok(item),
            None => array.elements.shape.known().and_then(|shape| self.zeros(dtype, &shape)),
        }
    }
}

pub(super) fn create(mut task: Task) -> Outputs {
    let mut elements = Elements::new(&task, task.dtype("dtype")?, task.declared("element_shape"))?;
    task.reserve(task.index(0)?, size_of::<Tensor>())?;
    elements.resize(task.index(0)?)?;
    let array = TensorArray {
        elements,
        may_grow: task.is_set("dynamic_size"),
        has_one_shape: task.is_set("identical_element_shapes"),
        clears_after_read: task.is_set("clear_after_read"),
        cleared: FxHashSet::default(),
    };
    let arrays = &mut task.executor.session.state.arrays;
    arrays.push(array);
    let handle = Datum::Array(arrays.len() - 1);
    Ok(if task.op() == Op::TensorArrayV2 { vec![handle] } else { vec![handle, Tensor::scalar(0f32).into()] })
}

pub(super) fn write(mut task: Task) -> Outputs {
    let (indices, items) = match task.op() {
        Op::TensorArrayWriteV2 | Op::TensorArrayWriteV3 => (vec![task.index(1)?], vec![task.tensor(2)?.clone()]),
        Op::TensorArrayScatterV2 | Op::TensorArrayScatterV3 => (task.indices(1)?, task.pieces(2, None)?),
        _ => {
            let (lengths, array) = (task.indices(2)?, task.array()?);
            let fits = array.elements.len() == lengths.len() || array.may_grow && array.elements.len() < lengths.len();
            require(fits, "the array has a different length")?;
            ((0..lengths.len()).collect(), task.pieces(1, Some(&lengths))?)
        }
    };
    require(indices.len() == items.len(), "the number of indices does not match the number of rows")?;
    let array = task.array()?;
    indices.into_iter().zip(items).try_for_each(|(index, item)| array.write(index, item))?;
    one(task.take(3))
}

pub(super) fn read(mut task: Task) -> Outputs {
    one(task.element(task.index(1)?)?)
}

pub(super) fn gather(mut task: Task) -> Outputs {
    let (declared, indices) = (task.declared("element_shape"), task.indices(1)?);
    let elements = &mut task.array()?.elements;
    elements.shape = elements.shape.merged(&declared)?;
    let dtype = elements.dtype;
    task.reserve(indices.len(), size_of::<Tensor>())?;
    let items = indices.into_iter().map(|index| task.element(index).map(Some)).collect::<Result<_>>()?;
    one(task.stacked(dtype, items, &declared)?)
}

pub(super) fn concat(mut task: Task) -> Outputs {
    let (dtype, length) = (task.dtype("dtype")?, task.array()?.elements.len());
    let parts = (0..length).map(|index| task.element(index)).collect::<Result<Vec<_>>>()?;
    let shape = ElementShape(task.declared("element_shape_except0").0.map(|row| [&[-1], &row[..]].concat()));
    Ok(task.concatenated(dtype, &parts, shape)?.map(Datum::from).into())
}

pub(super) fn size(mut task: Task) -> Outputs {
    one(Tensor::scalar(task.array()?.elements.len() as i32))
}
