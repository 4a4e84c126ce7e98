//! `MatMul` and `BatchMatMul`. For folding, floats are multiplied in `f64` and integers in `i64`, in a fixed order.

use std::ops::Range;

use grapline_ir::{DType, Dims, Element, Op, Tensor};

use super::gemm;
use crate::{
    Call, Mode,
    buffer::{RawBytes, for_blocks},
    call::{dims, product},
    elementwise::cast::{conversion, converted, truncated},
    error::{BAD_SHAPES, NO_DTYPE, Result, decline_if, require_shapes},
    geometry::broadcast_shapes,
    number::{FloatFormat, elements},
    reduce::rounding::{Terms, scale},
    view::View,
};

/// The rows and columns of the result that are worked on together, so that they stay in cache.
const BAND: usize = 8;
const STRIP: usize = 256;

pub(crate) fn matmul(call: &Call) -> Result<Tensor> {
    let (op, a, b) = (call.op(), &call.inputs[0], &call.inputs[1]);
    if op == Op::BatchMatMulV3 {
        let is_built =
            matches!(a.dtype(), DType::F32 | DType::F64 | DType::BF16 | DType::I16 | DType::I32 | DType::I64);
        if !is_built || a.dtype() != b.dtype() || a.dtype() != call.dtype("Tout")? {
            return Err(NO_DTYPE);
        }
    }
    require_shapes(a.rank() >= 2 && b.rank() >= 2 && (op != Op::MatMul || a.rank() + b.rank() == 4))?;
    let (batch_a, batch_b) = (&a.shape()[..a.rank() - 2], &b.shape()[..b.rank() - 2]);
    require_shapes(op != Op::BatchMatMul || batch_a == batch_b)?;
    let batch = broadcast_shapes(batch_a, batch_b).ok_or(BAD_SHAPES)?;
    let arranged = |x: &Tensor, attr: &str| -> Result<View> {
        let mut view = View::of(x.shape());
        if call.flag(attr)? {
            view.axes.swap(x.rank() - 2, x.rank() - 1);
        }
        Ok(view.broadcast(&dims(&[&batch, &view.shape()[x.rank() - 2..]])))
    };
    let attrs = call.operation.transpose_attrs();
    if call.mode == Mode::Run && matches!(a.dtype(), DType::F32 | DType::F64) {
        return gemm::batched(call, (a, arranged(a, attrs[0])?), (b, arranged(b, attrs[1])?));
    }
    let (a, b) = (call.viewed(a, &arranged(a, attrs[0])?)?, call.viewed(b, &arranged(b, attrs[1])?)?);
    // TensorFlow multiplies 16-bit floats as `f32`, then rounds to `float16` but truncates to `bfloat16`.
    match a.dtype() {
        DType::F16 => converted(call, &batch_matmul(call, &a, &b, DType::F32)?, DType::F16),
        DType::BF16 => {
            converted(call, &truncated(call, &batch_matmul(call, &a, &b, DType::F32)?, DType::BF16)?, DType::BF16)
        }
        dtype => batch_matmul(call, &a, &b, dtype),
    }
}

/// A MatMul of operands with the same batch axes. `dtype` is what TensorFlow accumulates in.
pub(super) fn batch_matmul(call: &Call, a: &Tensor, b: &Tensor, dtype: DType) -> Result<Tensor> {
    let (batch, &[rows, depth]) = a.shape().split_last_chunk().ok_or(BAD_SHAPES)?;
    let columns = b.shape()[b.rank() - 1];
    require_shapes(b.shape()[b.rank() - 2] == depth)?;
    let sizes = Sizes { rows, depth, columns, shape: dims(&[batch, &[rows, columns]]) };
    if a.count() == 0 || b.count() == 0 {
        return call.zeros(dtype, &sizes.shape)?.finish();
    }
    if call.mode == Mode::Run && dtype.is_float() {
        let lanes = gemm::compute_type(dtype);
        let (a, b) = (converted(call, a, lanes)?, converted(call, b, lanes)?);
        return converted(call, &gemm::batched(call, (&a, View::of(a.shape())), (&b, View::of(b.shape())))?, dtype);
    }
    call.charge(a.count(), columns)?;
    let wide = if dtype.is_integer() { DType::I64 } else { DType::F64 };
    // Converts even from `f64`, since the conversion flushes denormals to zero.
    let widened = |x: &Tensor| conversion(x.dtype(), wide)?.apply(call, &[x], wide);
    let (a, b) = (widened(a)?, widened(b)?);
    if dtype.is_integer() {
        let sums = sizes.multiply(call, &a, &b, 0, |sum: i64, x, y| sum.wrapping_add(x.wrapping_mul(y)))?;
        return converted(call, &sums, dtype);
    }
    // Starting from -0 reveals the sums whose terms are all -0. TensorFlow may return either zero for those.
    let format = FloatFormat::of(dtype)?;
    let sums = match format.is_16_bit() {
        true => sizes.multiply(call, &a, &b, -0.0, |sum: f64, x, y| format.round(sum + format.round(x * y)))?,
        false => sizes.multiply(call, &a, &b, -0.0, |sum: f64, x, y| sum + x * y)?,
    };
    let values = elements::<f64>(sums.data());
    let is_negative_zero = |sum: f64| sum.is_sign_negative() && format.round(sum) == 0.0;
    decline_if(values.clone().any(is_negative_zero), "the sign of a zero")?;

    sizes.terms(&a, &b).check(&format, depth, scale(values))?;
    converted(call, &sums, dtype)
}

struct Sizes {
    rows: usize,
    depth: usize,
    columns: usize,
    shape: Dims,
}

impl Sizes {
    fn multiply<T: Element>(
        &self,
        call: &Call,
        a: &Tensor,
        b: &Tensor,
        start: T,
        add_product: impl Fn(T, T, T) -> T + Sync,
    ) -> Result<Tensor> {
        let Self { rows, depth, columns, .. } = *self;
        let mut out = call.zeros(T::DTYPE, &self.shape)?;
        let (a, b) = (a.elements::<T>().ok_or(NO_DTYPE)?, b.elements::<T>().ok_or(NO_DTYPE)?);
        // Computes one tile of the result. Its rows all belong to one matrix.
        let fill = |band: Range<usize>, strip: Range<usize>, sums: &mut [T]| {
            let matrix = &b[band.start / rows * depth * columns..][..depth * columns];
            for (step, line) in matrix.chunks_exact(columns).enumerate() {
                for (row, sums) in band.clone().zip(sums.chunks_exact_mut(columns)) {
                    let factor = a[row * depth + step];
                    for (sum, &other) in sums[strip.clone()].iter_mut().zip(&line[strip.clone()]) {
                        *sum = add_product(*sum, factor, other);
                    }
                }
            }
        };
        let work = product(&self.shape).saturating_mul(depth);
        for_blocks(&mut out.bytes, BAND * columns * size_of::<T>(), work, &|number, out| {
            let mut sums = vec![start; out.len() / size_of::<T>()];
            let (first, mut row) = (number * BAND, number * BAND);
            let end = first + sums.len() / columns;
            while row < end {
                let band = row..end.min((row / rows + 1) * rows);
                for column in (0..columns).step_by(STRIP) {
                    fill(band.clone(), column..columns.min(column + STRIP), &mut sums[(row - first) * columns..]);
                }
                row = band.end;
            }
            out.copy_from_slice(bytemuck::cast_slice(&sums));
            true
        });
        out.finish()
    }

    /// Bounds the terms of every sum by the largest norm of a row of `a` and of a column of `b`.
    fn terms(&self, a: &Tensor, b: &Tensor) -> Terms {
        let measure = |x: &Tensor, lanes: usize| {
            let (mut terms, mut longest, mut squares) = (Terms::NONE, 0.0f64, vec![0.0; lanes]);
            for matrix in x.data().chunks(self.depth * lanes * x.width()) {
                for (value, lane) in elements::<f64>(matrix).zip((0..lanes).cycle()) {
                    terms.take(value);
                    squares[lane] += if value.is_finite() { value * value } else { 0.0 };
                }
                longest = squares.iter_mut().map(std::mem::take).fold(longest, f64::max);
            }
            // The square of a tiny `f64` underflows.
            (longest.sqrt().max(terms.magnitude.min(1e-150)), terms.quantum)
        };
        let (left, right) = (measure(a, 1), measure(b, self.columns));
        let magnitude = if left.0 == 0.0 || right.0 == 0.0 { 0.0 } else { left.0 * right.0 };
        Terms { magnitude, quantum: left.1 * right.1 }
    }
}
