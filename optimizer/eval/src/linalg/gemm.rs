//! Fast matrix multiplication, with kernels chosen for the CPU at run time. Constant folding never uses it.

use grapline_ir::{DType, Element, Tensor};
use ndarray::{ArrayView2, ArrayViewMut2, Axis, LinalgScalar, ShapeBuilder, linalg::general_mat_mul};

use super::direct::{self, Rows};
use crate::{
    Call,
    buffer::{for_blocks, typed},
    call::{dims, product},
    error::{Result, require_shapes},
    view::View,
};

/// A MatMul with more multiplications than this is split in two. The splits do not depend on the number of threads.
const TILE_WORK: usize = 1 << 24;
/// Each tile packs its own copy of both operands, which does not pay off for a shorter side.
const MIN_SIDE: usize = 128;
/// How many multiplications here take as long as one operation of another kernel.
const SPEEDUP: usize = 32;

/// `f32` or `f64`.
pub(crate) trait GemmFloat: Element + LinalgScalar + num_traits::Float + num_traits::NumAssign {
    /// Sets the row-major `out` to `a` times `b`.
    fn multiply_into(a: ArrayView2<Self>, b: ArrayView2<Self>, out: &mut [Self]) {
        multiply(a, b, matrix_mut(out, b.ncols()));
    }
}

impl GemmFloat for f32 {
    fn multiply_into(a: ArrayView2<Self>, b: ArrayView2<Self>, out: &mut [Self]) {
        let Some(elements) = a.to_slice() else { return multiply(a, b, matrix_mut(out, b.ncols())) };
        direct::multiply(&Rows { elements, start: &|row| row * a.ncols(), runs: &[0], run_length: a.ncols() }, b, out);
    }
}

impl GemmFloat for f64 {}

/// The dtype that a kernel computes in, for inputs of `dtype`.
pub(crate) fn compute_type(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16 | DType::F32) { DType::F32 } else { DType::F64 }
}

/// Like `with_type!`, for the result of [`compute_type`].
macro_rules! with_compute_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::number::with_type!($dtype, $T, $body, F32 f32, F64 f64)
    };
}
pub(crate) use with_compute_type;

/// A row-major matrix view. `columns` must be positive and divide the length.
pub(crate) fn matrix<T>(elements: &[T], columns: usize) -> ArrayView2<'_, T> {
    ArrayView2::from_shape((elements.len() / columns, columns), elements).expect("the rows are whole")
}

pub(crate) fn matrix_mut<T>(elements: &mut [T], columns: usize) -> ArrayViewMut2<'_, T> {
    ArrayViewMut2::from_shape((elements.len() / columns, columns), elements).expect("the rows are whole")
}

/// Charges the budget for `count` dot products of length `depth`.
pub(crate) fn charge(call: &Call, count: usize, depth: usize) -> Result<()> {
    call.charge(count, depth.div_ceil(SPEEDUP))
}

/// Sets `out` to `a` times `b`.
pub(crate) fn multiply<T: GemmFloat>(a: ArrayView2<T>, b: ArrayView2<T>, mut out: ArrayViewMut2<T>) {
    let (rows, columns) = out.dim();
    let side = rows.max(columns);
    // Packing a row of `b` costs as much as multiplying it by many rows of `a`.
    let work = (rows.max(SPEEDUP) * columns).saturating_mul(a.ncols());
    if work <= TILE_WORK || side < 2 * MIN_SIDE {
        return general_mat_mul(T::one(), &a, &b, T::zero(), &mut out);
    }
    let half = (side / 2).next_multiple_of(32);
    if rows >= columns {
        let ((top, bottom), (first, second)) = (a.split_at(Axis(0), half), out.split_at(Axis(0), half));
        rayon::join(|| multiply(top, b, first), || multiply(bottom, b, second));
    } else {
        let ((left, right), (first, second)) = (b.split_at(Axis(1), half), out.split_at(Axis(1), half));
        rayon::join(|| multiply(a, left, first), || multiply(a, right, second));
    }
}

/// A batched MatMul that reads its operands in place, through views with the same batch axes.
pub(super) fn batched(call: &Call, a: (&Tensor, View), b: (&Tensor, View)) -> Result<Tensor> {
    let (left, right) = (a.1.shape(), b.1.shape());
    let (batch, rows, depth) = (&left[..left.len() - 2], left[left.len() - 2], left[left.len() - 1]);
    require_shapes(right[right.len() - 2] == depth)?;
    let (columns, shape) = (right[right.len() - 1], dims(&[batch, &[rows], &right[right.len() - 1..]]));
    // With one right operand for the whole batch, it is one product, and that operand is packed once.
    let is_shared = b.1.axes[..batch.len()].iter().all(|axis| axis.stride == 0 || axis.size == 1);
    if !batch.is_empty() && is_shared && a.0.count() > 0 && a.1.simplified().contiguous_start().is_some() {
        let matrix = View { axes: b.1.axes[batch.len()..].into(), offset: 0 };
        return Ok(batched(call, (a.0, View::of(&[a.0.count() / depth, depth])), (b.0, matrix))?.reshaped(&shape)?);
    }
    with_compute_type!(a.0.dtype(), T => {
        let mut out = call.zeroed::<T>(&shape)?;
        charge(call, out.len(), depth)?;
        if depth > 0 {
            let (x, y, work) = (typed::<T>(a.0)?, typed::<T>(b.0)?, product(&shape).saturating_mul(depth) / SPEEDUP);
            for_blocks(&mut out, rows * columns, work, &|number, out| {
                T::multiply_into(member(&x, &a.1, number), member(&y, &b.1, number), out);
                true
            });
        }
        Ok(Tensor::new(&shape, out))
    })
}

/// One matrix of a batch.
fn member<'a, T>(elements: &'a [T], view: &View, mut number: usize) -> ArrayView2<'a, T> {
    let (batch, [rows, columns]) = view.axes.split_last_chunk().expect("a matrix has two axes");
    let mut start = 0;
    for axis in batch.iter().rev() {
        start += number % axis.size * axis.stride as usize;
        number /= axis.size;
    }
    let shape = (rows.size, columns.size).strides((rows.stride as usize, columns.stride as usize));
    ArrayView2::from_shape(shape, &elements[start..]).expect("the view lies within the tensor")
}
