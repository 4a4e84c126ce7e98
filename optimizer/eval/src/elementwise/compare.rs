//! Comparisons.

use grapline_ir::{Bool, DType, Op, Tensor};

use super::{Loop, complex};
use crate::{
    Call,
    buffer::RawBytes,
    error::{Result, require_shapes},
    geometry::broadcast_shapes,
    number::{Float, Real, with_type},
};

pub(crate) fn order(call: &Call) -> Result<Tensor> {
    let (x, y) = (&call.inputs[0], &call.inputs[1]);
    let function = if matches!(call.op(), Op::Less | Op::Greater) {
        with_type!(x.dtype(), T in reals => Loop::binary(|x: T, y| Some(Bool::from(x.wide() < y.wide()))))
    } else {
        with_type!(x.dtype(), T in reals => Loop::binary(|x: T, y| Some(Bool::from(x.wide() <= y.wide()))))
    };
    let operands = if matches!(call.op(), Op::Less | Op::LessEqual) { [x, y] } else { [y, x] };
    function.apply(call, &operands, DType::Bool)
}

pub(crate) fn equality(call: &Call) -> Result<Tensor> {
    let (x, y, wanted) = (&call.inputs[0], &call.inputs[1], call.op() == Op::Equal);
    if !call.flag("incompatible_shape_error")? && broadcast_shapes(x.shape(), y.shape()).is_none() {
        return Ok(Tensor::scalar(Bool::from(!wanted)));
    }
    let verdict = move |is_equal: bool| Some(Bool::from(is_equal == wanted));
    let function = match x.dtype() {
        DType::Bool => Loop::binary(move |x: Bool, y| verdict(x.get() == y.get())),
        DType::Complex64 => Loop::binary(move |x, y| verdict(complex::is_equal::<f32>(x, y))),
        DType::Complex128 => Loop::binary(move |x, y| verdict(complex::is_equal::<f64>(x, y))),
        dtype if dtype.is_float() => {
            with_type!(dtype, T in floats => Loop::binary(move |x: T, y| verdict(x.wide() == y.wide())))
        }
        _ => match x.width() {
            1 => Loop::binary(move |x: u8, y| verdict(x == y)),
            2 => Loop::binary(move |x: u16, y| verdict(x == y)),
            4 => Loop::binary(move |x: u32, y| verdict(x == y)),
            _ => Loop::binary(move |x: u64, y| verdict(x == y)),
        },
    };
    function.apply_to_inputs(call)
}

pub(crate) fn approximate_equality(call: &Call) -> Result<Tensor> {
    let (x, tolerance) = (&call.inputs[0], call.float("tolerance")?.double());
    require_shapes(x.shape() == call.inputs[1].shape())?;
    let is_near = move |difference: f64| Some(Bool::from(difference.abs() <= tolerance));
    with_type!(x.dtype(), T, Loop::binary(move |x: T, y| is_near(x.minus(y).double())), F32 f32, F64 f64)
        .apply_to_inputs(call)
}
