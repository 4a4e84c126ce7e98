//! Functions that TensorFlow approximates or takes from the C library. We compute them in `f64` and round, and decline
//! the ranges where TensorFlow is inaccurate. Its vector and scalar code also disagree on denormals.

use grapline_ir::{DType, Op, Tensor};

use super::Loop;
use crate::{
    Call, Mode,
    error::{NO_DTYPE, Result},
    number::{Float, FloatFormat, Real, with_type},
    reduce::rounding::lowest_bit,
};

const REASON: &str = "a denormal, or a value at which the function is poorly approximated";

pub(crate) fn unary(call: &Call) -> Result<Tensor> {
    let (op, mode, format) = (call.op(), call.mode, FloatFormat::of(call.inputs[0].dtype())?);
    if let Some(function) = fast_f32(op).filter(|_| mode == Mode::Run && format.dtype == DType::F32) {
        return function.costly().apply_to_inputs(call);
    }
    let (function, (above, below)) = (unary_function(op)?, declined_range(op, format.dtype));
    let flushes = matches!(op, Op::Exp | Op::Rsqrt | Op::Reciprocal | Op::Inv);
    let is_symmetric = !matches!(op, Op::Exp | Op::Expm1 | Op::Erfc | Op::Lgamma | Op::Sigmoid | Op::Elu | Op::Selu);
    let is_declined = move |x: f64| (above..=below).contains(&if is_symmetric { x.abs() } else { x });
    with_type!(format.dtype, T in floats => Loop::unary(move |x: T| {
        let is_sure = (flushes || !x.is_denormal()) && !is_declined(x.double());
        mode.accept(T::from_double(function(x.double(), &format)), is_sure)
    }))
    .costly()
    .declining(REASON)
    .apply_to_inputs(call)
}

/// Fast `f32` versions of the functions that dominate run time. They use the system's libm, so results may vary.
fn fast_f32(op: Op) -> Option<Loop> {
    let sigmoid = |power: f32| if power == f32::INFINITY { 1.0 } else { power / (1.0 + power) };
    match op {
        Op::Exp => Some(Loop::unary(|x: f32| Some(f32::narrow(x.exp())))),
        Op::Sigmoid => Some(Loop::unary(move |x: f32| Some(sigmoid(f32::narrow(x.exp()))))),
        Op::Tanh => Some(Loop::unary(|x: f32| Some(libm::tanhf(x.wide())))),
        Op::Erf => Some(Loop::unary(|x: f32| Some(libm::erff(x.wide())))),
        Op::Erfc => Some(Loop::unary(|x: f32| Some(f32::narrow(libm::erfcf(x))))),
        Op::Rsqrt => Some(Loop::unary(|x: f32| Some(x.wide().sqrt().recip()))),
        Op::Log => Some(Loop::unary(|x: f32| Some(x.wide().ln()))),
        _ => None,
    }
}

fn unary_function(op: Op) -> Result<fn(f64, &FloatFormat) -> f64> {
    const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
    const SELU_NEGATIVE_SCALE: f64 = 1.758_099_340_847_376_8;
    Ok(match op {
        Op::Acos => |x, _| libm::acos(x),
        Op::Acosh => |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        Op::Asin => |x, _| libm::asin(x),
        Op::Asinh => |x, _| libm::asinh(x),
        Op::Atan => |x, _| libm::atan(x),
        Op::Atanh => |x, _| libm::atanh(x),
        Op::Cos => |x, _| libm::cos(x),
        Op::Cosh => |x, _| libm::cosh(x),
        Op::Erf => |x, _| libm::erf(x),
        Op::Erfc => |x, _| libm::erfc(x),
        Op::Exp => |x, _| libm::exp(x),
        Op::Expm1 => |x, _| libm::expm1(x),
        Op::Lgamma => |x, _| libm::lgamma(x),
        Op::Log => |x, _| libm::log(x),
        Op::Log1p => |x, _| libm::log1p(x),
        Op::Reciprocal | Op::Inv => |x, _| 1.0 / x,
        Op::Rsqrt => |x, _| 1.0 / x.sqrt(),
        Op::Sin => |x, _| libm::sin(x),
        Op::Sinh => |x, _| libm::sinh(x),
        Op::Tan => |x, _| libm::tan(x),
        Op::Tanh => |x, _| libm::tanh(x),
        Op::Sigmoid => |x, format| match format.round(libm::exp(x)) {
            f64::INFINITY => 1.0,
            power => power / format.round(1.0 + power),
        },
        Op::Softplus => softplus,
        Op::Softsign => |x, format| x / format.round(x.abs() + 1.0),
        Op::Elu => |x, format| if x < 0.0 { exp_minus_one(x, format) } else { x },
        Op::Selu => |x, format| match x < 0.0 {
            true => format.round(SELU_NEGATIVE_SCALE) * exp_minus_one(x, format),
            false => format.round(SELU_SCALE) * x,
        },
        _ => return Err(NO_DTYPE),
    })
}

/// Far from 0, TensorFlow replaces the function with its asymptote.
fn softplus(x: f64, format: &FloatFormat) -> f64 {
    let (power, far) = (format.round(libm::exp(x)), -format.round(format.round(libm::log(format.epsilon)) + 2.0));
    match x {
        _ if x > far => x,
        _ if x < -far => power,
        _ => libm::log1p(power),
    }
}

/// TensorFlow subtracts after rounding, so it loses digits near 0.
fn exp_minus_one(x: f64, format: &FloatFormat) -> f64 {
    format.round(format.round(libm::exp(x)) - 1.0)
}

/// The range of inputs to decline. For an odd or even function, it is a range of magnitudes.
fn declined_range(op: Op, dtype: DType) -> (f64, f64) {
    const NONE: (f64, f64) = (1.0, 0.0);
    let (single, double) = match op {
        // Where the result overflows.
        Op::Exp | Op::Expm1 => ((88.7, 88.75), (709.7, 709.8)),
        Op::Sinh | Op::Cosh => ((88.7, 89.5), (709.7, 710.5)),
        // Where the result becomes exactly 1.
        Op::Tanh => ((7.0, 9.1), (17.0, 20.0)),
        Op::Sigmoid => ((15.0, 17.5), (35.0, 38.0)),
        Op::Erf => ((3.5, 4.0), (5.5, f64::INFINITY)),
        // Where digits are lost.
        Op::Erfc => ((2.0, 10.0), (2.0, f64::INFINITY)),
        Op::Reciprocal | Op::Inv => ((1e30, f32::MAX.into()), NONE),
        Op::Elu | Op::Selu => ((-2e-3, -1e-9), (-1e-6, -1e-18)),
        Op::Lgamma => ((f64::NEG_INFINITY, 0.0), (f64::NEG_INFINITY, 0.0)),
        _ => (NONE, NONE),
    };
    if dtype == DType::F64 { double } else { single }
}

pub(super) fn binary<T: Float>(op: Op, mode: Mode) -> Result<Loop> {
    let (function, format) = (binary_function(op)?, FloatFormat::of(T::DTYPE)?);
    let body = move |x: T, y: T| {
        let (result, is_sure) = function(x.double(), y.double(), &format);
        mode.accept(T::from_double(result), is_sure && !x.is_denormal() && !y.is_denormal())
    };
    Ok(Loop::binary(body).costly().declining(REASON))
}

/// A result, and whether TensorFlow's is certain to be close to it.
type Estimate = (f64, bool);
type BinaryFunction = fn(f64, f64, &FloatFormat) -> Estimate;

fn binary_function(op: Op) -> Result<BinaryFunction> {
    Ok(match op {
        Op::Mod | Op::TruncateMod => |x, y, format| remainder(x, y, format),
        Op::FloorMod => |x, y, format| {
            let (rest, is_sure) = remainder(x, y, format);
            (if rest != 0.0 && (rest < 0.0) != (y < 0.0) { rest + y } else { rest }, is_sure)
        },
        Op::Pow => power,
        Op::Atan2 => |y, x, _| (libm::atan2(y, x), true),
        Op::Xdivy => |x, y, _| unless_zero(x, x / y),
        Op::Xlogy => |x, y, format| unless_zero(x, x * format.round(libm::log(y))),
        Op::Xlog1py => |x, y, format| unless_zero(x, x * format.round(libm::log1p(y))),
        _ => return Err(NO_DTYPE),
    })
}

fn remainder(x: f64, y: f64, format: &FloatFormat) -> Estimate {
    let rest = libm::fmod(x, y);
    (rest, rest == 0.0 || rest.is_nan() || rest.abs() >= format.smallest)
}

/// The vector path keeps the sign of a zero `x`, and the scalar path drops it.
fn unless_zero(x: f64, result: f64) -> Estimate {
    if x == 0.0 { (0.0, x.is_sign_positive()) } else { (result, true) }
}

fn power(x: f64, y: f64, format: &FloatFormat) -> Estimate {
    let result = libm::pow(x, y);
    let is_near_overflow = (result.abs() / format.largest - 1.0).abs() < 64.0 * format.epsilon.min(1e-6);
    // TensorFlow raises a `float64` to an integer power by repeated squaring, so the error grows with the exponent.
    let is_rounded = x.is_normal() && lowest_bit(x.abs()) != x.abs();
    let drifts = format.dtype == DType::F64 && is_rounded && y.abs() > 16.0 && libm::trunc(y) == y;
    (result, !is_near_overflow && !drifts)
}
