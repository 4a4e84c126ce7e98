//! `TensorArray` ops. An array is a resource with write-once elements. A dummy `flow` tensor orders its ops.
//! A stack, which the gradients of TF1 loops use, is stored as an array too.

use grapline_ir::{Dims, Op, Tensor};
use rustc_hash::FxHashMap;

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
    /// The elements that a read has cleared, with the shapes that their gradients have.
    cleared: FxHashMap<usize, Option<Dims>>,
    /// A gradient array adds up the writes to an element.
    is_gradient: bool,
    /// The gradient arrays, by `source`.
    gradients: FxHashMap<String, usize>,
}

impl TensorArray {
    fn new(elements: Elements) -> Self {
        let (cleared, gradients) = Default::default();
        Self {
            elements,
            may_grow: false,
            has_one_shape: false,
            clears_after_read: false,
            cleared,
            is_gradient: false,
            gradients,
        }
    }

    fn write(&mut self, index: usize, item: Tensor) -> Result<()> {
        let is_written =
            self.cleared.contains_key(&index) || !self.is_gradient && matches!(self.elements.get(index), Ok(Some(_)));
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

    fn register(&mut self, array: TensorArray) -> usize {
        let arrays = &mut self.executor.session.state.arrays;
        arrays.push(array);
        arrays.len() - 1
    }

    pub(super) fn declared(&self, attr: &str) -> ElementShape {
        ElementShape(self.operation.shape(attr).and_then(|shape| shape.0.clone()))
    }

    /// An element that was never written reads as zeros.
    fn element(&mut self, index: usize) -> Result<Tensor> {
        let array = self.array()?;
        require(!array.cleared.contains_key(&index), "an element is read twice, and `clear_after_read` is set")?;
        let (item, dtype) = (array.elements.get(index)?.cloned(), array.elements.dtype);
        if array.clears_after_read {
            array.cleared.insert(index, item.as_ref().map(|item| item.shape().into()));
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
        may_grow: task.is_set("dynamic_size"),
        has_one_shape: task.is_set("identical_element_shapes"),
        clears_after_read: task.is_set("clear_after_read"),
        ..TensorArray::new(elements)
    };
    let handle = Datum::Array(task.register(array));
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
    for (index, mut item) in indices.into_iter().zip(items) {
        let array = task.array()?;
        if array.is_gradient
            && let Some(old) = array.elements.get(index)?.cloned()
        {
            item = task.sum(&old, &item)?;
        }
        task.array()?.write(index, item)?;
    }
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

/// A gradient array starts as zeros, in the shapes of the elements that were written.
pub(super) fn gradient(mut task: Task) -> Outputs {
    let source = task.operation.text("source").unwrap_or_default();
    let array = task.array()?;
    if let Some(&number) = array.gradients.get(source) {
        return Ok(vec![Datum::Array(number), task.take(1)]);
    }
    array.may_grow = false;
    let (mut elements, cleared) = (array.elements.clone(), array.cleared.clone());
    task.reserve(elements.len(), size_of::<Tensor>())?;
    for index in 0..elements.len() {
        let shape = elements.get(index)?.map(|item| item.shape().into()).or_else(|| cleared.get(&index)?.clone());
        elements.set(index, shape.map(|shape| task.zeros(elements.dtype, &shape)).transpose()?, false)?;
    }
    let number =
        task.register(TensorArray { clears_after_read: true, is_gradient: true, ..TensorArray::new(elements) });
    task.array()?.gradients.insert(source.to_owned(), number);
    Ok(vec![Datum::Array(number), task.take(1)])
}

pub(super) fn create_stack(mut task: Task) -> Outputs {
    let mut elements = Elements::new(&task, task.dtype("elem_type")?, ElementShape::default())?;
    elements.max_length = usize::try_from(task.int(0)?).unwrap_or(usize::MAX);
    one(Datum::Array(task.register(TensorArray::new(elements))))
}

pub(super) fn push(mut task: Task) -> Outputs {
    let (item, stack) = (task.tensor(1)?.clone(), &mut task.array()?.elements);
    require(stack.len() < stack.max_length, "the stack is full")?;
    stack.set(stack.len(), Some(item.clone()), true)?;
    one(item)
}

pub(super) fn pop(mut task: Task) -> Outputs {
    let last = task.array()?.elements.len().checked_sub(1).ok_or_else(|| raised("the stack is empty"))?;
    let item = task.element(last)?;
    task.array()?.elements.resize(last)?;
    one(item)
}
