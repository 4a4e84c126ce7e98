//! `Softmax` and `LogSoftmax`.

use grapline_ir::{DType, Op, Tensor};

use super::{Reducer, reduce};
use crate::{
    Call, Mode,
    call::dims,
    elementwise::{Loop, binary, cast::converted},
    error::{Result, require_shapes},
    number::{Float, with_type},
};

pub(crate) fn softmax(call: &Call) -> Result<Tensor> {
    let (x, dtype) = (&call.inputs[0], call.inputs[0].dtype());
    require_shapes(x.rank() >= 1)?;
    if x.count() == 0 {
        return Ok(x.clone());
    }

    let is_last: Vec<_> = (1..=x.rank()).map(|axis| axis == x.rank()).collect();
    let per_row = |reducer, x: &Tensor| -> Result<Tensor> {
        Ok(reduce(call, reducer, x, &is_last)?.reshaped(&dims(&[&x.shape()[..x.rank() - 1], &[1]]))?)
    };
    let combine = |op, x: &Tensor, y: &Tensor| binary::function(op, dtype, call.mode)?.apply(call, &[x, y], dtype);
    let map = |function: fn(f64) -> f64, x: &Tensor| -> Result<Tensor> {
        with_type!(dtype, T in floats => Loop::unary(move |x: T| Some(T::from_double(function(x.double())))))
            .costly()
            .apply(call, &[x], dtype)
    };
    let peaks = per_row(Reducer::Max, x)?;
    let is_finite = converted(call, &peaks, DType::F64)?.to_floats().into_iter().flatten().all(f64::is_finite);
    call.mode.decline_if(!is_finite, "the largest logit is not finite")?;
    let shifted = combine(Op::Sub, x, &peaks)?;
    let powers = if call.mode == Mode::Run { call.apply(Op::Exp, &[&shifted])? } else { map(libm::exp, &shifted)? };
    let sums = per_row(Reducer::Sum, &powers)?;
    match call.op() {
        Op::Softmax => combine(Op::Mul, &powers, &map(f64::recip, &sums)?),
        _ => combine(Op::Sub, &shifted, &map(libm::log, &sums)?),
    }
}
