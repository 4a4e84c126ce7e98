//! Output buffers. Data is handled as bytes, so one copy of the code serves every dtype, and a weight that is unaligned
//! in its file is read in place.

use std::borrow::Cow;

use grapline_ir::{DType, Dims, Element, Tensor, element_count};
use rayon::prelude::*;

use crate::{
    Call, EvalError,
    error::{NO_DTYPE, Result},
    view::{BLOCK, View},
};

/// Below this many operations, waking other threads costs more than it saves.
const PARALLEL_THRESHOLD: usize = 1 << 19;

/// Byte access to a tensor. Kernels never see string tensors through it.
pub(crate) trait RawBytes {
    fn data(&self) -> &[u8];
    /// Bytes per element.
    fn width(&self) -> usize;
}

impl RawBytes for Tensor {
    fn data(&self) -> &[u8] {
        self.bytes().map_or(&[], |bytes| bytes)
    }

    fn width(&self) -> usize {
        self.dtype().size().unwrap_or(1)
    }
}

/// The elements as `T`. Most weights are unaligned in their file and must be copied, which is done in parallel.
pub(crate) fn typed<T: Element>(tensor: &Tensor) -> Result<Cow<'_, [T]>> {
    const PIECE: usize = 1 << 18;
    let bytes = Some(tensor.data()).filter(|_| tensor.dtype() == T::DTYPE).ok_or(NO_DTYPE)?;
    Ok(bytemuck::try_cast_slice(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
        let mut copy = vec![T::zeroed(); tensor.count()];
        for_blocks(bytemuck::cast_slice_mut(&mut copy), PIECE, tensor.count(), &|number, piece: &mut [u8]| {
            piece.copy_from_slice(&bytes[number * PIECE..][..piece.len()]);
            true
        });
        Cow::Owned(copy)
    }))
}

/// The number of elements. On success, no product of sizes and an element width overflows, even for an empty shape.
pub(crate) fn checked_count(shape: &[usize]) -> Result<usize> {
    let extent = shape.iter().fold(1usize, |extent, &size| extent.saturating_mul(size.max(1)));
    element_count(shape).filter(|_| extent <= usize::MAX >> 8).ok_or(EvalError::TooLarge)
}

pub(crate) struct Buffer {
    dtype: DType,
    shape: Dims,
    pub width: usize,
    pub bytes: Vec<u8>,
}

impl Buffer {
    /// Writes the elements of `source`, in order, to the positions of `view`.
    pub fn write(&mut self, view: &View, source: &Tensor) {
        view.write(source.data(), self.width, &mut self.bytes);
    }

    pub fn finish(self) -> Result<Tensor> {
        Ok(Tensor::from_bytes(self.dtype, &self.shape, self.bytes.into())?)
    }
}

impl Call<'_> {
    pub fn zeros(&self, dtype: DType, shape: &[usize]) -> Result<Buffer> {
        let (count, width) = (checked_count(shape)?, dtype.size().ok_or(NO_DTYPE)?);
        self.reserve(count, width)?;
        Ok(Buffer { dtype, shape: shape.into(), width, bytes: vec![0; count * width] })
    }

    /// Like [`Self::zeros`], for a kernel that works on typed elements.
    pub fn zeroed<T: Element>(&self, shape: &[usize]) -> Result<Vec<T>> {
        let count = checked_count(shape)?;
        self.reserve(count, size_of::<T>())?;
        Ok(vec![T::zeroed(); count])
    }

    /// A buffer tiled with the elements of `pattern`, whose count must divide that of `shape`.
    pub fn filled(&self, pattern: &Tensor, shape: &[usize]) -> Result<Buffer> {
        let (count, width) = (checked_count(shape)?, pattern.width());
        self.reserve(count, width)?;
        let bytes = pattern.data().repeat(count / pattern.count().max(1));
        Ok(Buffer { dtype: pattern.dtype(), shape: shape.into(), width, bytes })
    }

    pub fn copy(&self, tensor: &Tensor) -> Result<Buffer> {
        self.filled(tensor, tensor.shape())
    }

    /// The elements that `view` selects from `source`, with this `shape`. A contiguous range is shared, not copied.
    pub fn pick(&self, source: &Tensor, view: &View, shape: &[usize]) -> Result<Tensor> {
        let (count, width) = (checked_count(shape)?, source.width());
        if count == 0 {
            return self.zeros(source.dtype(), shape)?.finish();
        }
        let view = view.simplified();
        if let (Some(start), Some(bytes)) = (view.contiguous_start(), source.bytes()) {
            return Ok(Tensor::from_bytes(source.dtype(), shape, bytes.slice(start * width..(start + count) * width))?);
        }
        let mut out = self.zeros(source.dtype(), shape)?;
        let block = view.block_size();
        for_blocks(&mut out.bytes, block * width, count, &|number, out| {
            view.read(source.data(), width, number * block, out);
            true
        });
        out.finish()
    }

    /// [`Self::pick`] with the view's own shape.
    pub fn viewed(&self, source: &Tensor, view: &View) -> Result<Tensor> {
        self.pick(source, view, &view.shape())
    }
}

/// Calls `fill` with each block of `out` and its index, in parallel if `work` is large. False if any call fails.
pub(crate) fn for_blocks<T: Send>(
    out: &mut [T],
    block_size: usize,
    work: usize,
    fill: &(dyn Fn(usize, &mut [T]) -> bool + Sync),
) -> bool {
    if work >= PARALLEL_THRESHOLD && out.len() > block_size {
        out.par_chunks_mut(block_size).enumerate().all(|(number, block)| fill(number, block))
    } else {
        out.chunks_mut(block_size.max(1)).enumerate().all(|(number, block)| fill(number, block))
    }
}

/// Calls `fill` with each row of `out` and its index. Each element takes about `cost` operations.
pub(crate) fn for_rows<T: Send>(out: &mut [T], row_size: usize, cost: usize, fill: impl Fn(usize, &mut [T]) + Sync) {
    let (row_size, work) = (row_size.max(1), out.len().saturating_mul(cost));
    let rows = BLOCK.div_ceil(row_size);
    for_blocks(out, rows * row_size, work, &|number, block| {
        (number * rows..).zip(block.chunks_mut(row_size)).for_each(|(number, row)| fill(number, row));
        true
    });
}
