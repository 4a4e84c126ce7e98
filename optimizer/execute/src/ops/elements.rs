//! The storage behind `TensorList` and `TensorArray`: a sequence of tensors, some of which may be unset.

use bytes::Bytes;
use grapline_ir::{DType, Dims, Tensor, element_count};

use super::{Task, task::check_size};
use crate::error::{Result, raised, require, unsupported};

/// A partially known shape. -1 is an unknown size.
#[derive(Clone, Default)]
pub(crate) struct ElementShape(pub Option<Vec<i64>>);

impl ElementShape {
    pub fn of(shape: &[usize]) -> Self {
        Self(Some(shape.iter().map(|&size| size as i64).collect()))
    }

    pub fn merged(&self, other: &Self) -> Result<Self> {
        let (Some(own), Some(other)) = (&self.0, &other.0) else { return Ok(Self(self.0.clone().or(other.0.clone()))) };
        let agree = own.len() == other.len() && own.iter().zip(other).all(|(&a, &b)| a == b || a < 0 || b < 0);
        require(agree, "the element shapes are incompatible")?;
        Ok(Self(Some(own.iter().zip(other).map(|(&a, &b)| a.max(b)).collect())))
    }

    /// The same shape with an unknown first size.
    pub fn with_any_length(mut self) -> Self {
        self.0.iter_mut().flat_map(|sizes| sizes.first_mut()).for_each(|length| *length = -1);
        self
    }

    pub fn known(&self) -> Result<Dims> {
        let sizes = self.0.as_ref().and_then(|sizes| sizes.iter().map(|&size| size.try_into().ok()).collect());
        sizes.ok_or_else(|| raised("the shape of an element that was never written is not known"))
    }
}

#[derive(Clone)]
pub(crate) struct Elements {
    pub dtype: DType,
    pub shape: ElementShape,
    /// `max_num_elements`, which limits `TensorListPushBack`.
    pub max_length: usize,
    items: Vec<Option<Tensor>>,
    /// The total size of the tensors.
    bytes: usize,
    max_bytes: usize,
}

impl Elements {
    pub(super) fn new(task: &Task, dtype: DType, shape: ElementShape) -> Result<Self> {
        if matches!(dtype, DType::Resource | DType::Variant) {
            return Err(unsupported("its elements are resources or variants"));
        }
        Ok(Self { dtype, shape, max_length: usize::MAX, items: Vec::new(), bytes: 0, max_bytes: task.max_bytes() })
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn written(&self) -> impl Iterator<Item = &Tensor> {
        self.items.iter().flatten()
    }

    pub fn resize(&mut self, length: usize) -> Result<()> {
        check_size(length.saturating_mul(size_of::<Tensor>()), self.max_bytes)?;
        self.bytes -= self.items.iter().skip(length).flatten().map(Tensor::byte_size).sum::<usize>();
        self.items.resize(length, None);
        Ok(())
    }

    pub fn get(&self, index: usize) -> Result<Option<&Tensor>> {
        Ok(self.items.get(index).ok_or_else(|| raised("an index is out of range"))?.as_ref())
    }

    pub fn set(&mut self, index: usize, item: Option<Tensor>, may_grow: bool) -> Result<()> {
        if let Some(item) = &item {
            require(item.dtype() == self.dtype, "an element has the wrong dtype")?;
            self.shape.merged(&ElementShape::of(item.shape()))?;
        }
        if may_grow && index >= self.len() {
            self.resize(index.saturating_add(1))?;
        }
        self.bytes =
            self.bytes - self.get(index)?.map_or(0, Tensor::byte_size) + item.as_ref().map_or(0, Tensor::byte_size);
        self.items[index] = item;
        check_size(self.bytes, self.max_bytes)
    }
}

/// The elements of `tensor` starting at flat index `first`, with this `shape`. Numeric data is shared, not copied.
pub(super) fn part(tensor: &Tensor, first: usize, shape: &[usize]) -> Result<Tensor> {
    let (count, width) = (shape.iter().product::<usize>(), tensor.dtype().size().unwrap_or(0));
    Ok(match tensor.bytes() {
        Some(bytes) => Tensor::from_bytes(tensor.dtype(), shape, bytes.slice(first * width..(first + count) * width))?,
        None => Tensor::from_strings(shape, tensor.strings().unwrap_or_default()[first..][..count].to_vec())?,
    })
}

impl Task<'_, '_, '_> {
    /// Splits an input along its first axis: into pieces of these lengths, or else into rows.
    pub(super) fn pieces(&mut self, input: usize, lengths: Option<&[usize]>) -> Result<Vec<Tensor>> {
        let tensor = self.tensor(input)?.clone();
        let (&rows, row) = tensor.shape().split_first().ok_or_else(|| raised("a scalar has no rows"))?;
        let size = tensor.count() / rows.max(1);
        self.reserve(lengths.map_or(rows, <[_]>::len), size_of::<Tensor>())?;
        let Some(lengths) = lengths else { return (0..rows).map(|at| part(&tensor, at * size, row)).collect() };
        let total = lengths.iter().try_fold(0usize, |total, &length| total.checked_add(length));
        require(total == Some(rows), "the lengths do not add up to that of the tensor")?;
        let mut end = 0;
        let piece = |&length: &usize| {
            end += length;
            part(&tensor, (end - length) * size, &[&[length], row].concat())
        };
        lengths.iter().map(piece).collect()
    }

    pub(super) fn zeros(&mut self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let count = element_count(shape).unwrap_or(usize::MAX);
        self.reserve(count, dtype.size().unwrap_or(size_of::<Bytes>()))?;
        Ok(match dtype.size() {
            None if dtype == DType::String => Tensor::from_strings(shape, vec![Bytes::new(); count])?,
            width => Tensor::from_bytes(dtype, shape, vec![0; count * width.unwrap_or(0)].into())?,
        })
    }

    /// The elements of all `parts`, concatenated, with this `shape`.
    pub(super) fn joined(&mut self, dtype: DType, parts: &[Tensor], shape: &[usize]) -> Result<Tensor> {
        self.reserve(element_count(shape).unwrap_or(usize::MAX), dtype.size().unwrap_or(size_of::<Bytes>()))?;
        Ok(match dtype {
            DType::String => {
                Tensor::from_strings(shape, parts.iter().flat_map(Tensor::strings).flatten().cloned().collect())?
            }
            _ => {
                let runs: Vec<&[u8]> = parts.iter().flat_map(Tensor::bytes).map(|bytes| &bytes[..]).collect();
                Tensor::from_bytes(dtype, shape, runs.concat().into())?
            }
        })
    }

    /// Stacks the items along a new first axis, with zeros for unset ones.
    pub(super) fn stacked(&mut self, dtype: DType, items: Vec<Option<Tensor>>, shape: &ElementShape) -> Result<Tensor> {
        let mut written = items.iter().flatten();
        let shape =
            written.try_fold(shape.clone(), |shape, item| shape.merged(&ElementShape::of(item.shape())))?.known()?;
        let unset = if items.contains(&None) { Some(self.zeros(dtype, &shape)?) } else { None };
        let parts: Vec<_> = items.into_iter().filter_map(|item| item.or_else(|| unset.clone())).collect();
        self.joined(dtype, &parts, &[&[parts.len()], &shape[..]].concat())
    }

    /// Concatenates the parts along their first axis, and also returns their lengths. `shape` constrains every part.
    pub(super) fn concatenated(&mut self, dtype: DType, parts: &[Tensor], shape: ElementShape) -> Result<[Tensor; 2]> {
        let merge =
            |shape: ElementShape, part: &Tensor| shape.merged(&ElementShape::of(part.shape()).with_any_length());
        let mut shape = parts.iter().try_fold(shape.with_any_length(), merge)?;
        let length = shape.0.as_mut().and_then(|sizes| sizes.first_mut());
        let length = length.ok_or_else(|| raised("the elements are scalars or have an unknown rank"))?;
        let lengths: Vec<_> = parts.iter().map(|part| part.shape()[0] as i64).collect();
        *length = lengths.iter().fold(0, |total, &length| total.saturating_add(length));
        Ok([self.joined(dtype, parts, &shape.known()?)?, Tensor::vector(lengths)])
    }
}
