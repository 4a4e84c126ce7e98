//! Unary ops whose results are exact.

use grapline_ir::{Bool, DType, Op, Tensor};
use num_traits::PrimInt;

use super::{Loop, binary, complex};
use crate::{
    Call, Mode,
    buffer::RawBytes,
    error::{NO_DTYPE, Result, require},
    number::{Float, Real, elements, with_type},
};

pub(crate) fn exact(call: &Call) -> Result<Tensor> {
    let (op, x) = (call.op(), &call.inputs[0]);
    let function = match (op, x.dtype()) {
        (Op::Square, dtype) => return binary::function(Op::Mul, dtype, call.mode)?.apply(call, &[x, x], dtype),
        (Op::LogicalNot, _) => Loop::unary(|x: Bool| Some(Bool::from(!x.get()))),
        (Op::Invert, _) => Loop::unary(|x: u8| Some(!x)),
        (_, DType::Complex64) => complex::unary::<f32>(op)?,
        (_, DType::Complex128) => complex::unary::<f64>(op)?,
        (Op::Neg, dtype) if dtype.is_float() => with_type!(dtype, T in floats => Loop::unary(|x: T| Some(-x))),
        (_, dtype) if dtype.is_float() => with_type!(dtype, T in floats => of_floats::<T>(call)?),
        (_, dtype) => with_type!(dtype, T in integers => of_integers::<T>(op)?),
    };
    function.apply_to_inputs(call)
}

pub(crate) fn check_numerics(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    call.charge(x.count(), 1)?;
    let data = x.data();
    let is_finite = with_type!(x.dtype(), T in floats => elements(data).all(|x: T| x.is_finite()));
    require(is_finite, "a value is not finite")?;
    Ok(x.clone())
}

fn of_floats<T: Float + num_traits::Float>(call: &Call) -> Result<Loop> {
    let mode = call.mode;
    let rounding = |function: fn(f64) -> f64| Loop::unary(move |x: T| Some(T::from_double(function(x.double()))));
    let test = |function: fn(f64) -> bool| Loop::unary(move |x: T| Some(Bool::from(function(x.double()))));
    Ok(match call.op() {
        Op::Abs => Loop::unary(|x: T| Some(x.abs())),
        Op::Sqrt => Loop::unary(|x: T| Some(T::from_double(x.double().sqrt()))),
        Op::Floor => rounding(libm::floor),
        Op::Ceil => rounding(libm::ceil),
        Op::Rint | Op::Round => rounding(libm::rint),
        Op::IsNan => test(f64::is_nan),
        Op::IsInf => test(f64::is_infinite),
        Op::IsFinite => test(f64::is_finite),
        Op::Sign => Loop::unary(move |x: T| match x.double() {
            0.0 => mode.accept(T::zeroed(), !x.is_denormal() && x.is_sign_positive()),
            value => Some(T::from_double(value.signum())),
        })
        .declining("the sign of -0 or of a denormal"),
        Op::Relu => Loop::unary(move |x: T| rectified(x, mode)).declining(binary::ZERO_TIE),
        Op::Relu6 => {
            Loop::unary(move |x: T| rectified(x, mode)?.smaller(T::from_double(6.0), mode)).declining(binary::ZERO_TIE)
        }
        Op::LeakyRelu => {
            let alpha = T::from_double(call.float("alpha")?.into());
            Loop::unary(move |x: T| Some(if x.double() > 0.0 { x } else { x.times(alpha) }))
        }
        _ => return Err(NO_DTYPE),
    })
}

fn rectified<T: Real>(x: T, mode: Mode) -> Option<T> {
    x.larger(T::zeroed(), mode)
}

fn of_integers<T: Real + PrimInt>(op: Op) -> Result<Loop> {
    let negated = |x: T| T::zero().minus(x);
    Ok(match op {
        Op::Neg => Loop::unary(move |x: T| Some(negated(x))),
        Op::Abs => Loop::unary(move |x: T| Some(if x < T::zero() { negated(x) } else { x })),
        Op::Sign => Loop::unary(move |x: T| Some(x.clamp(negated(T::one()), T::one()))),
        Op::Relu => Loop::unary(|x: T| Some(x.max(T::zero()))),
        Op::Relu6 => Loop::unary(|x: T| Some(x.clamp(T::zero(), T::from(6)?))),
        Op::PopulationCount => Loop::unary(|x: T| Some(x.count_ones() as u8)),
        _ => return Err(NO_DTYPE),
    })
}
