//! `Fill`, `Range`, `LinSpace`, `OneHot` and other kernels that generate a tensor.

use grapline_ir::{Bool, DType, Op, Tensor};
use num_complex::{Complex32, Complex64};

use crate::{
    Call, Mode,
    buffer::{RawBytes, checked_count},
    call::{dims, index, product, size},
    elementwise::cast::converted,
    error::{NO_DTYPE, Result, require, require_shapes},
    number::{FloatFormat, with_type},
};

/// The scalar 1.
pub(crate) fn one(dtype: DType) -> Result<Tensor> {
    Ok(match dtype {
        DType::Bool => Tensor::scalar(Bool::from(true)),
        DType::Complex64 => Tensor::scalar(Complex32::ONE),
        DType::Complex128 => Tensor::scalar(Complex64::ONE),
        _ => with_type!(dtype, T in reals => Tensor::scalar(<T as num_traits::One>::one())),
    })
}

pub(crate) fn fill(call: &Call) -> Result<Tensor> {
    let value = &call.inputs[1];
    require_shapes(matches!(value.shape(), [] | [1]))?;
    call.filled(value, &call.scalar_or_vector(0)?.into_iter().map(size).collect::<Result<Vec<_>>>()?)?.finish()
}

pub(crate) fn fill_like(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    match call.op() {
        Op::ZerosLike => call.zeros(x.dtype(), x.shape())?.finish(),
        _ => call.filled(&one(x.dtype())?, x.shape())?.finish(),
    }
}

pub(crate) fn range(call: &Call) -> Result<Tensor> {
    const BAD_STEP: &str = "delta is zero, or has the wrong sign";
    require_shapes(call.inputs.iter().all(|input| input.rank() == 0))?;
    let dtype = call.inputs[0].dtype();
    if dtype.is_integer() {
        let (start, limit, delta) = (call.scalar(0)?, call.scalar(1)?, call.scalar(2)?);
        require(delta != 0 && (start == limit || (start < limit) == (delta > 0)), BAD_STEP)?;
        let max = if dtype == DType::I32 { i32::MAX as u64 } else { i64::MAX as u64 };
        call.mode.decline_if(start.abs_diff(limit).saturating_add(delta.unsigned_abs()) > max, "the span overflows")?;
        let count = start.abs_diff(limit).div_ceil(delta.unsigned_abs()) as usize;
        call.reserve(checked_count(&[count])?, size_of::<i64>())?;
        return call.int_tensor(
            dtype,
            &[count],
            &(0..count as i64).map(|at| start.wrapping_add(at.wrapping_mul(delta))).collect::<Vec<_>>(),
        );
    }
    let format = FloatFormat::of(dtype)?;
    let (start, limit, delta) = (finite(call, 0)?, finite(call, 1)?, finite(call, 2)?);
    require(delta != 0.0 && (start == limit || (start < limit) == (delta > 0.0)), BAD_STEP)?;
    let count = libm::ceil(format.round(format.round(limit - start) / delta).abs());
    require(count <= i64::MAX as f64 || call.mode == Mode::Fold, "the range is endless")?;
    sequence(call, &format, count as usize, |at| start + format.round(format.round(at as f64) * delta))
}

pub(crate) fn lin_space(call: &Call) -> Result<Tensor> {
    let (format, count) = (FloatFormat::of(call.inputs[0].dtype())?, size(call.scalar(2)?)?);
    require_shapes(call.inputs.iter().all(|input| input.rank() == 0))?;
    require(count > 0, "the count is zero")?;
    let (start, stop) = (finite(call, 0)?, finite(call, 1)?);
    let step = format.round(format.round(stop - start) / format.round((count - 1) as f64));
    sequence(call, &format, count, |at| match at {
        0 => start,
        _ if at == count - 1 => stop,
        _ => start + format.round(step * format.round(at as f64)),
    })
}

fn finite(call: &Call, input: usize) -> Result<f64> {
    let value = call.inputs[input].to_floats().ok_or(NO_DTYPE)?[0];
    let is_plain = value == 0.0 || (1e-30..1e30).contains(&value.abs());
    call.mode.decline_if(!is_plain, "a bound or step is extreme or not finite").map(|()| value)
}

fn sequence(call: &Call, format: &FloatFormat, count: usize, element: impl Fn(usize) -> f64) -> Result<Tensor> {
    call.reserve(checked_count(&[count])?, size_of::<f64>())?;
    converted(call, &Tensor::vector((0..count).map(element).collect()), format.dtype)
}

pub(crate) fn one_hot(call: &Call) -> Result<Tensor> {
    let (indices, depth, on, off) = (&call.inputs[0], size(call.scalar(1)?)?, &call.inputs[2], &call.inputs[3]);
    require_shapes(on.rank() == 0 && off.rank() == 0)?;
    let axis = match call.int("axis")? {
        -1 => indices.rank(),
        axis => index(axis, indices.rank() + 1)?,
    };
    let (outer, inner) = indices.shape().split_at(axis);
    let mut out = call.filled(off, &dims(&[outer, &[depth], inner]))?;
    let (inner, width) = (product(inner), out.width);
    for (position, value) in call.ints_of_any_width(0)?.into_iter().enumerate() {
        if let Ok(hot) = index(value, depth) {
            let at = (position / inner * depth + hot) * inner + position % inner;
            out.bytes[at * width..][..width].copy_from_slice(on.data());
        }
    }
    out.finish()
}
