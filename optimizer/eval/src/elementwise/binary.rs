//! Arithmetic and bitwise ops of two operands.

use grapline_ir::{Bool, DType, Op, Tensor};
use num_traits::PrimInt;

use super::{Loop, approximate, complex};
use crate::{
    Call, Mode,
    buffer::RawBytes,
    call::dims,
    error::{NO_DTYPE, Result, require, require_shapes},
    number::{Float, Real, elements, with_type},
};

pub(crate) const ZERO_TIE: &str = "a choice between zeros of both signs, or of a denormal";

pub(crate) fn arithmetic(call: &Call) -> Result<Tensor> {
    let (op, right) = (call.op(), &call.inputs[1]);
    if right.dtype().is_integer() && call.inputs[0].count() > 0 {
        let divides = matches!(op, Op::Div | Op::TruncateDiv | Op::FloorDiv | Op::Mod | Op::TruncateMod | Op::FloorMod);
        if divides || op == Op::Pow {
            with_type!(right.dtype(), T in integers => check_right_operand::<T>(divides, right)?);
        }
    }
    function(op, right.dtype(), call.mode)?.apply_to_inputs(call)
}

fn check_right_operand<T: Real + PrimInt>(divides: bool, right: &Tensor) -> Result<()> {
    let mut values = elements::<T>(right.data());
    if divides {
        require(values.all(|y| !y.is_zero()), "an integer is divided by zero")
    } else {
        require(values.all(|y| y >= T::zero()), "an integer is raised to a negative power")
    }
}

pub(crate) fn bias_add(call: &Call) -> Result<Tensor> {
    let (value, bias) = (&call.inputs[0], &call.inputs[1]);
    require_shapes(value.rank() >= 2)?;
    let format = if call.op() == Op::BiasAdd { call.text("data_format")? } else { "NHWC" };
    require(matches!(format, "NHWC" | "NCHW"), "data_format is invalid")?;
    let channels = if format == "NCHW" { 1 } else { value.rank() - 1 };
    require_shapes(bias.shape() == [value.shape()[channels]])?;
    let bias = bias.reshaped(&dims(&[bias.shape(), &vec![1; value.rank() - 1 - channels]]))?;
    function(Op::AddV2, value.dtype(), call.mode)?.apply(call, &[value, &bias], value.dtype())
}

/// The function of a binary op whose result has the dtype of its operands.
pub(crate) fn function(op: Op, dtype: DType, mode: Mode) -> Result<Loop> {
    Ok(match op {
        _ if dtype.is_complex() => complex::binary(op, dtype, mode)?,
        Op::LogicalAnd => Loop::binary(|x: Bool, y| Some(Bool::from(x.get() & y.get()))),
        Op::LogicalOr => Loop::binary(|x: Bool, y| Some(Bool::from(x.get() | y.get()))),
        Op::BitwiseAnd => Loop::binary(|x: u8, y| Some(x & y)),
        Op::BitwiseOr => Loop::binary(|x: u8, y| Some(x | y)),
        Op::BitwiseXor => Loop::binary(|x: u8, y| Some(x ^ y)),
        Op::Add | Op::AddV2 => with_type!(dtype, T in reals => Loop::binary(|x: T, y| Some(x.plus(y)))),
        Op::Sub => with_type!(dtype, T in reals => Loop::binary(|x: T, y| Some(x.minus(y)))),
        Op::Mul => with_type!(dtype, T in reals => Loop::binary(|x: T, y| Some(x.times(y)))),
        Op::Maximum => {
            with_type!(dtype, T in reals => Loop::binary(move |x: T, y| x.larger(y, mode))).declining(ZERO_TIE)
        }
        Op::Minimum => {
            with_type!(dtype, T in reals => Loop::binary(move |x: T, y| x.smaller(y, mode))).declining(ZERO_TIE)
        }
        Op::SquaredDifference => {
            with_type!(dtype, T in reals => Loop::binary(|x: T, y| Some(x.minus(y).times(x.minus(y)))))
        }
        _ if dtype.is_float() => with_type!(dtype, T in floats => of_floats::<T>(op, mode)?),
        _ => with_type!(dtype, T in integers => of_integers::<T>(op, mode)?),
    })
}

fn of_floats<T: Float>(op: Op, mode: Mode) -> Result<Loop> {
    Ok(match op {
        Op::Div | Op::RealDiv => Loop::binary(|x: T, y| Some(x.over(y))),
        Op::DivNoNan => Loop::binary(|x: T, y| Some(if y.double() == 0.0 { T::zeroed() } else { x.over(y) })),
        Op::MulNoNan => Loop::binary(|x: T, y| Some(if y.double() == 0.0 { T::zeroed() } else { x.times(y) })),
        Op::FloorDiv => Loop::binary(|x: T, y| Some(T::from_double(libm::floor(x.over(y).double())))),
        Op::TruncateDiv => Loop::binary(|x: T, y| Some(T::from_double(libm::trunc(x.over(y).double())))),
        _ => approximate::binary::<T>(op, mode)?,
    })
}

fn of_integers<T: Real + PrimInt>(op: Op, mode: Mode) -> Result<Loop> {
    const OVERFLOW: &str = "the minimum integer is divided by -1";
    const SHIFT: &str = "a shift is negative, or as wide as its dtype";
    let shift = move |y: T| {
        let bits = y.max(T::zero()).to_usize()?.min(8 * size_of::<T>() - 1);
        mode.accept(bits, y.to_usize() == Some(bits))
    };
    // Where the quotient overflows, a run wraps it, as dividing by 1 does.
    let divisor =
        move |x: T, y: T| if mode == Mode::Run && !y.is_zero() && x.checked_div(&y).is_none() { T::one() } else { y };
    Ok(match op {
        Op::Div | Op::TruncateDiv => Loop::binary(move |x: T, y| x.checked_div(&divisor(x, y))).declining(OVERFLOW),
        Op::Mod | Op::TruncateMod => {
            Loop::binary(move |x: T, y| x.checked_div(&divisor(x, y)).map(|_| x % divisor(x, y))).declining(OVERFLOW)
        }
        Op::FloorDiv => Loop::binary(move |x: T, y| Some(floor_division(x, divisor(x, y))?.0)).declining(OVERFLOW),
        Op::FloorMod => Loop::binary(move |x: T, y| Some(floor_division(x, divisor(x, y))?.1)).declining(OVERFLOW),
        Op::LeftShift => Loop::binary(move |x: T, y| Some(x << shift(y)?)).declining(SHIFT),
        Op::RightShift => Loop::binary(move |x: T, y| Some(x >> shift(y)?)).declining(SHIFT),
        Op::Pow => Loop::binary(power::<T>).costly(),
        _ => return Err(NO_DTYPE),
    })
}

/// The quotient and the remainder.
fn floor_division<T: PrimInt>(x: T, y: T) -> Option<(T, T)> {
    let (quotient, rest) = (x.checked_div(&y)?, x % y);
    let is_rounded_up = !rest.is_zero() && (rest < T::zero()) != (y < T::zero());
    Some(if is_rounded_up { (quotient - T::one(), rest + y) } else { (quotient, rest) })
}

fn power<T: Real + PrimInt>(base: T, exponent: T) -> Option<T> {
    let exponent = exponent.to_u64()?;
    let step = |power: T, bit: u32| power.times(power).times(if exponent >> bit & 1 == 1 { base } else { T::one() });
    Some((0..u64::BITS - exponent.leading_zeros()).rev().fold(T::one(), step))
}
