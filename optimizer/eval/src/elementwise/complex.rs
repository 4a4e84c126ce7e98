//! Complex numbers, as pairs of floats.

use grapline_ir::{DType, Op, Tensor};

use super::{Loop, binary};
use crate::{
    Call, Mode,
    call::dims,
    error::{NO_DTYPE, Result},
    number::{Float, FloatFormat},
};

const EXTREME: &str = "a complex number is very large, very small or not finite";

/// The dtype of the real and imaginary parts. A real dtype maps to itself.
pub(crate) fn part_type(dtype: DType) -> DType {
    match dtype {
        DType::Complex64 => DType::F32,
        DType::Complex128 => DType::F64,
        _ => dtype,
    }
}

/// A complex tensor as a real one with a last axis of size 2.
pub(crate) fn as_parts(tensor: &Tensor) -> Result<Tensor> {
    retyped(tensor, part_type(tensor.dtype()), &dims(&[tensor.shape(), &[2]]))
}

/// Reinterprets the bytes with another dtype and shape.
pub(crate) fn retyped(tensor: &Tensor, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    Ok(Tensor::from_bytes(dtype, shape, tensor.bytes().ok_or(NO_DTYPE)?.clone())?)
}

/// `Real`, `Imag`, `ComplexAbs` and `Complex`, whose two dtypes must be of one precision.
pub(crate) fn convert(call: &Call) -> Result<Tensor> {
    let function = match (call.op(), part_type(call.inputs[0].dtype()), part_type(call.dtype("Tout")?)) {
        (op, DType::F32, DType::F32) => conversion::<f32>(op, call.mode)?,
        (op, DType::F64, DType::F64) => conversion::<f64>(op, call.mode)?,
        _ => return Err(NO_DTYPE),
    };
    function.apply_to_inputs(call)
}

fn conversion<T: Float>(op: Op, mode: Mode) -> Result<Loop> {
    let format = FloatFormat::of(T::DTYPE)?;
    Ok(match op {
        Op::Real => Loop::unary(|[real, _]: [T; 2]| Some(real)),
        Op::Imag => Loop::unary(|[_, imaginary]: [T; 2]| Some(imaginary)),
        Op::Complex => Loop::binary(|real: T, imaginary| Some([real, imaginary])),
        _ => Loop::unary(move |z: [T; 2]| safe_parts(z, &format, mode).map(|[a, b]| T::from_double(libm::hypot(a, b))))
            .declining(EXTREME),
    })
}

pub(crate) fn conjugate(call: &Call, tensor: &Tensor) -> Result<Tensor> {
    match tensor.dtype() {
        DType::Complex64 => unary::<f32>(Op::Conj)?.apply(call, &[tensor], tensor.dtype()),
        DType::Complex128 => unary::<f64>(Op::Conj)?.apply(call, &[tensor], tensor.dtype()),
        _ => Ok(tensor.clone()),
    }
}

pub(super) fn unary<T: Float + std::ops::Neg<Output = T>>(op: Op) -> Result<Loop> {
    match op {
        Op::Neg => Ok(Loop::unary(|part: T| Some(-part))),
        Op::Conj => Ok(Loop::unary(|[a, b]: [T; 2]| Some([a, -b]))),
        _ => Err(NO_DTYPE),
    }
}

pub(super) fn binary(op: Op, dtype: DType, mode: Mode) -> Result<Loop> {
    match (op, dtype) {
        (Op::Add | Op::AddV2 | Op::Sub, _) => binary::function(op, part_type(dtype), mode),
        (_, DType::Complex64) => mul_or_div::<f32>(op, mode),
        _ => mul_or_div::<f64>(op, mode),
    }
}

fn mul_or_div<T: Float>(op: Op, mode: Mode) -> Result<Loop> {
    let format = FloatFormat::of(T::DTYPE)?;
    let function = match op {
        Op::Mul => Loop::binary(move |x @ [a, b]: [T; 2], y @ [c, d]| {
            safe_parts(x, &format, mode).and(safe_parts(y, &format, mode))?;
            Some([a.times(c).minus(b.times(d)), a.times(d).plus(b.times(c))])
        }),
        Op::Div | Op::RealDiv if mode == Mode::Run => {
            Loop::binary(|x: [T; 2], y| Some(quotient(x.map(T::double), y.map(T::double)).map(T::from_double)))
        }
        Op::Div | Op::RealDiv => Loop::binary(move |x: [T; 2], y| {
            let ([a, b], [c, d]) = (safe_parts(x, &format, mode)?, safe_parts(y, &format, mode)?);
            let quotient = [a * c + b * d, b * c - a * d].map(|part| part / (c * c + d * d));
            // The sign of a zero part depends on the method of division.
            quotient.iter().all(|part| part.is_normal()).then(|| quotient.map(T::from_double))
        }),
        _ => return Err(NO_DTYPE),
    };
    Ok(function.declining(EXTREME))
}

/// The divisor is scaled first, so that its square neither overflows nor underflows.
pub(super) fn quotient([a, b]: [f64; 2], divisor: [f64; 2]) -> [f64; 2] {
    let scale = divisor[0].abs().max(divisor[1].abs());
    let [c, d] = divisor.map(|part| part / scale);
    [a * c + b * d, b * c - a * d].map(|part| part / (c * c + d * d) / scale)
}

/// The parts. Declines to fold if multiplying two such numbers can overflow or underflow.
fn safe_parts<T: Float>(z: [T; 2], format: &FloatFormat, mode: Mode) -> Option<[f64; 2]> {
    let bound = format.largest.sqrt() / 16.0;
    let is_safe = |part: &T| (1.0 / bound..bound).contains(&part.double().abs()) || part.double() == 0.0;
    mode.accept(z.map(T::double), z.iter().all(|part| is_safe(part) && !part.is_denormal()))
}

pub(super) fn is_equal<T: Float>(x: [T; 2], y: [T; 2]) -> bool {
    x.map(T::double) == y.map(T::double)
}
