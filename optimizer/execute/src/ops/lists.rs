//! `TensorList` ops. A list has value semantics: an op returns a modified list, and leaves its input unchanged.

use std::sync::Arc;

use grapline_ir::{DType, Op, Tensor};

use super::{Elements, Outputs, Task, elements::ElementShape, one};
use crate::{
    datum::Datum,
    error::{Result, raised, require, unsupported},
};

impl From<Elements> for Datum {
    fn from(list: Elements) -> Self {
        Self::List(Arc::new(list))
    }
}

/// The only variants that a list can hold are ragged tensors, which are encoded as strings.
fn held_as(dtype: DType) -> DType {
    if dtype == DType::Variant { DType::String } else { dtype }
}

impl Task<'_, '_, '_> {
    /// The first input.
    fn list(&mut self) -> Result<Arc<Elements>> {
        let list = match self.take(0) {
            Datum::List(list) => list,
            Datum::Tensor(tensor) if tensor.dtype() == DType::String => return Err(unsupported("a list of lists")),
            _ => return Err(raised("its first input is not a TensorList")),
        };
        require(
            self.operation.dtype("element_dtype").is_none_or(|it| held_as(it) == list.dtype),
            "the list has a different dtype",
        )?;
        Ok(list)
    }

    fn owned_list(&mut self) -> Result<Elements> {
        Arc::try_unwrap(self.list()?)
            .or_else(|shared| self.executor.charge(shared.len() as u64).map(|()| (*shared).clone()))
    }

    fn new_list(&self, shape_input: usize) -> Result<Elements> {
        Elements::new(self, held_as(self.dtype("element_dtype")?), self.read_shape(shape_input)?)
    }

    /// The scalar -1 is an unknown rank.
    fn read_shape(&self, input: usize) -> Result<ElementShape> {
        let (rank, sizes) = (self.tensor(input)?.rank(), self.ints(input)?);
        require(if rank == 0 { sizes == [-1] } else { sizes.iter().all(|&size| size >= -1) }, "a shape is malformed")?;
        Ok(ElementShape((rank > 0).then_some(sizes)))
    }

    /// An unset element reads as zeros. If its shape is not fully known, the other elements supply it.
    fn item(&mut self, list: &Elements, index: usize, shape_input: usize) -> Result<Tensor> {
        if let Some(item) = list.get(index)? {
            return Ok(item.clone());
        }
        let mut shape = list.shape.merged(&self.read_shape(shape_input)?)?;
        if shape.known().is_err() {
            self.executor.charge(list.len() as u64)?;
            shape = list.written().try_fold(shape, |shape, item| shape.merged(&ElementShape::of(item.shape())))?;
        }
        self.zeros(list.dtype, &shape.known()?)
    }
}

pub(super) fn reserve(mut task: Task) -> Outputs {
    let mut list = task.new_list(0)?;
    if task.op() == Op::TensorListReserve {
        task.reserve(task.index(1)?, size_of::<Tensor>())?;
        list.resize(task.index(1)?)?;
    } else if task.int(1)? != -1 {
        list.max_length = task.int(1)?.max(0) as usize;
    }
    one(list)
}

pub(super) fn from_tensor(mut task: Task) -> Outputs {
    let mut list = task.new_list(1)?;
    let lengths = if task.op() == Op::TensorListSplit { Some(task.indices(2)?) } else { None };
    for (index, piece) in task.pieces(0, lengths.as_deref())?.into_iter().enumerate() {
        list.set(index, Some(piece), true)?;
    }
    one(list)
}

pub(super) fn scatter(mut task: Task) -> Outputs {
    let (mut list, first) = match task.op() {
        Op::TensorListScatterIntoExistingList => (task.owned_list()?, 1),
        _ => (task.new_list(2)?, 0),
    };
    let is_sized = task.op() == Op::TensorListScatterV2 && task.int(3)? != -1;
    if is_sized {
        list.resize(task.index(3)?)?;
    }
    let (rows, indices) = (task.pieces(first, None)?, task.indices(first + 1)?);
    require(rows.len() == indices.len(), "the number of indices does not match the number of rows")?;
    indices.into_iter().zip(rows).try_for_each(|(index, row)| list.set(index, Some(row), !is_sized))?;
    one(list)
}

pub(super) fn set_item(mut task: Task) -> Outputs {
    let mut list = task.owned_list()?;
    list.set(task.index(1)?, Some(task.tensor(2)?.clone()), task.is_set("resize_if_index_out_of_bounds"))?;
    one(list)
}

pub(super) fn push_back(mut task: Task) -> Outputs {
    let mut list = task.owned_list()?;
    require(list.len() < list.max_length, "the list is full")?;
    list.set(list.len(), Some(task.tensor(1)?.clone()), true)?;
    one(list)
}

pub(super) fn pop_back(mut task: Task) -> Outputs {
    let mut list = task.owned_list()?;
    let last = list.len().checked_sub(1).ok_or_else(|| raised("the list is empty"))?;
    let item = task.item(&list, last, 1)?;
    list.resize(last)?;
    Ok(vec![list.into(), item.into()])
}

pub(super) fn resize(mut task: Task) -> Outputs {
    let mut list = task.owned_list()?;
    task.reserve(task.index(1)?, size_of::<Tensor>())?;
    list.resize(task.index(1)?)?;
    one(list)
}

pub(super) fn get_item(mut task: Task) -> Outputs {
    let list = task.list()?;
    one(task.item(&list, task.index(1)?, 2)?)
}

pub(super) fn stack(mut task: Task) -> Outputs {
    let list = task.list()?;
    let expected = task.operation.int("num_elements").unwrap_or(-1);
    require(expected == -1 || expected == list.len() as i64, "the list has a different length")?;
    let indices = if task.op() == Op::TensorListGather { task.indices(1)? } else { (0..list.len()).collect() };
    task.reserve(indices.len(), size_of::<Tensor>())?;
    let items = indices.into_iter().map(|index| Ok(list.get(index)?.cloned())).collect::<Result<_>>()?;
    let shape = list.shape.merged(&task.read_shape(task.inputs.len() - 1)?)?;
    one(task.stacked(list.dtype, items, &shape)?)
}

pub(super) fn concat(mut task: Task) -> Outputs {
    let list = task.list()?;
    let (given, lengths) = match task.op() {
        Op::TensorListConcatV2 => (task.read_shape(1)?, task.ints(2)?),
        _ => (task.declared("element_shape"), Vec::new()),
    };
    list.written().try_for_each(|item| given.merged(&ElementShape::of(item.shape())).map(drop))?;
    let declared = list.shape.merged(&given)?;
    let merge = |shape: ElementShape, item: &Tensor| shape.merged(&ElementShape::of(item.shape()).with_any_length());
    let shape = list.written().try_fold(declared, merge)?;
    let mut part = |index: usize| {
        if let Some(item) = list.get(index)? {
            return Ok(item.clone());
        }
        let mut unset = shape.clone();
        if let Some(length) = unset.0.iter_mut().flat_map(|sizes| sizes.first_mut()).find(|length| **length < 0) {
            let common = list.written().next().map(|item| item.shape()[0] as i64);
            *length = lengths.get(index).copied().or(common).unwrap_or(-1);
        }
        task.zeros(list.dtype, &unset.known()?)
    };
    let parts = (0..list.len()).map(&mut part).collect::<Result<Vec<_>>>()?;
    Ok(task.concatenated(list.dtype, &parts, shape)?.map(Datum::from).into())
}

pub(super) fn length(mut task: Task) -> Outputs {
    one(Tensor::scalar(task.list()?.len() as i32))
}

pub(super) fn element_shape(mut task: Task) -> Outputs {
    let dtype = task.dtype("shape_type")?;
    let shape = match &task.list()?.shape.0 {
        Some(sizes) => Tensor::from_ints(dtype, &[sizes.len()], sizes),
        None => Tensor::from_ints(dtype, &[], &[-1]),
    };
    one(shape.ok_or_else(|| raised("the shape does not fit its dtype"))?)
}
