//! Quantization, dequantization and fake quantization. Each step rounds as TensorFlow's does, since the last bit can
//! decide which level a value gets.

use grapline_ir::{DType, Dims, Op, Tensor};

use super::{Loop, cast::converted, complex::retyped, select::clipped};
use crate::{
    Call, EvalError, Mode,
    call::{axis, index},
    error::{Result, require, require_shapes},
    number::{Float, with_type},
    reduce::{Reducer, reduce},
};

const BAD_RANGE: &str = "a range is empty, extreme or not finite";

/// The min and max of each channel, shaped to broadcast against the first input.
struct Ranges {
    low: Tensor,
    high: Tensor,
}

impl Ranges {
    fn channel_shape(x: &Tensor, axis: Option<usize>) -> Dims {
        (0..x.rank()).map(|at| if Some(at) == axis { x.shape()[at] } else { 1 }).collect()
    }

    /// Reads inputs 1 and 2, which are scalars, or vectors along `axis`.
    fn given(call: &Call, axis: Option<usize>) -> Result<Self> {
        let (x, low, high) = (&call.inputs[0], &call.inputs[1], &call.inputs[2]);
        let expected = axis.map_or(&[][..], |axis| &x.shape()[axis..=axis]);
        require_shapes(low.shape() == expected && high.shape() == expected)?;
        let shape = Self::channel_shape(x, axis);
        Ok(Self { low: low.reshaped(&shape)?, high: high.reshaped(&shape)? })
    }

    fn apply(&self, call: &Call, x: &Tensor, function: Loop) -> Result<Tensor> {
        function.costly().declining(BAD_RANGE).apply(call, &[x, &self.low, &self.high], x.dtype())
    }
}

fn channel_axis(call: &Call) -> Result<Option<usize>> {
    match call.int("axis")? {
        -1 => Ok(None),
        axis => index(axis, call.inputs[0].rank()).map(Some),
    }
}

pub(crate) fn dequantize(call: &Call) -> Result<Tensor> {
    let (x, axis, mode) = (&call.inputs[0], channel_axis(call)?, call.text("mode")?);
    let (storage, min, max) = match x.dtype() {
        DType::QI8 => (DType::I8, -128.0, 127.0),
        DType::QU8 => (DType::U8, 0.0, 255.0),
        DType::QI16 => (DType::I16, -32768.0, 32767.0),
        DType::QU16 => (DType::U16, 0.0, 65535.0),
        _ => (DType::I32, i32::MIN as f32, i32::MAX as f32),
    };
    let (dtype, eval_mode) = (call.dtype("dtype")?, call.mode);
    require(dtype == DType::F32 || mode == "MIN_COMBINED", "this mode supports only float32")?;
    let function = match mode {
        "MIN_COMBINED" => {
            let shift = if min < 0.0 { (max - min + 1.0) / 2.0 } else { 0.0 };
            Loop::ternary(move |x: f32, low: f32, high| {
                Some((x + shift) * step(high - low, max - min, eval_mode)? + low)
            })
        }
        "MIN_FIRST" if axis.is_none() => Loop::ternary(move |x: f32, low: f32, high| {
            let step = step(high - low, max - min, eval_mode)?;
            Some(if step == 0.0 { low } else { libm::roundf(low / step) * step - min * step + x * step })
        }),
        "SCALED" => {
            let lowest = min + f32::from(call.flag("narrow_range")?);
            Loop::ternary(move |x: f32, low: f32, high| {
                let from_low = if min < 0.0 { low / lowest } else { 0.0 };
                eval_mode.accept(x * step(high, max, eval_mode)?.max(from_low), low.is_finite())
            })
        }
        _ => return Err(EvalError::Unsupported("this mode")),
    };
    let ranges = Ranges::given(call, axis)?;
    let levels = converted(call, &retyped(x, storage, x.shape())?, DType::F32)?;
    converted(call, &ranges.apply(call, &levels, function)?, dtype)
}

/// `QuantizeV2` to 8 bits, which converters emit after a float constant.
pub(crate) fn quantize(call: &Call) -> Result<Vec<Tensor>> {
    let (x, dtype) = (&call.inputs[0], call.dtype("T")?);
    let is_plain = call.text("round_mode")? == "HALF_AWAY_FROM_ZERO" && call.int("axis")? == -1;
    let (storage, min) = match (dtype, call.text("mode")?) {
        (DType::QU8, "MIN_FIRST") if is_plain => (DType::U8, 0.0),
        (DType::QI8, "MIN_FIRST") if is_plain => (DType::I8, -128.0),
        _ => return Err(EvalError::Unsupported("this mode")),
    };
    let [low, high] = [1, 2].map(|input| match call.inputs[input].elements::<f32>().as_deref() {
        Some(&[end]) if call.inputs[input].rank() == 0 && (end == 0.0 || end.is_normal() || call.mode == Mode::Run) => {
            Ok(end)
        }
        _ => Err(EvalError::Undefined(BAD_RANGE)),
    });
    let (low, high) = (low?, high?);
    require(low <= high, "the range is empty")?;
    // The range is widened to include 0, and to have a minimum width.
    let min_width = low.abs().max(high.abs()).max(1.0) * call.float("ensure_minimum_range")?;
    let low = if low < 0.0 { low } else { 0.0 };
    let high = Some(high.max(low + min_width)).filter(|&high| high > 0.0).unwrap_or(0.0);
    call.mode.decline_if(step(high - low, 255.0, call.mode).is_none(), BAD_RANGE)?;
    let per_unit = 255.0 / (high - low);
    let shift = libm::roundf(low * per_unit) - min;
    let mode = call.mode;
    let function = Loop::ternary(move |x: f32, _: f32, _| {
        let level = (libm::roundf(x * per_unit) - shift).clamp(min, min + 255.0);
        mode.accept(level, !level.is_nan())
    });
    let levels = converted(call, &Ranges::given(call, None)?.apply(call, x, function)?, storage)?;
    Ok(vec![retyped(&levels, dtype, x.shape())?, Tensor::scalar(low), Tensor::scalar(high)])
}

/// The quantization step, unless arithmetic with it could come near a denormal or an infinity.
fn step(span: f32, gaps: f32, mode: Mode) -> Option<f32> {
    mode.accept(span / gaps, (1e-25..1e25).contains(&(span / gaps)))
}

pub(crate) fn fake_quantize(call: &Call) -> Result<Tensor> {
    let (x, bits) = (&call.inputs[0], call.int("num_bits")?);
    require((2..=16).contains(&bits), "the number of bits is out of range")?;
    let (min, max) = (f32::from(call.flag("narrow_range")?), ((1 << bits) - 1) as f32);
    let ranges = match call.op() {
        Op::FakeQuantWithMinMaxArgs => {
            let (low, high) = (call.float("min")?, call.float("max")?);
            require(low < high, "the range is empty")?;
            Ranges { low: Tensor::scalar(low), high: Tensor::scalar(high) }
        }
        Op::FakeQuantWithMinMaxVars => Ranges::given(call, None)?,
        _ => Ranges::given(call, Some(axis(-1, x.rank())?))?,
    };
    let (divides, eval_mode) = (call.op() == Op::FakeQuantWithMinMaxVars, call.mode);
    let function = Loop::ternary(move |x: f32, low: f32, high| {
        if low == 0.0 && high == 0.0 {
            return Some(0.0);
        }
        let (step, per_unit) = (step(high - low, max - min, eval_mode)?, (max - min) / (high - low));
        let (low, high) = nudged(low, step, min, max);
        let in_steps = |span: f32| if divides { span / step } else { span * per_unit };
        let level = in_steps(x.min(high).max(low) - low) - libm::floorf(in_steps(-low) + 0.5);
        eval_mode.accept(libm::floorf(level + 0.5) * step, !x.is_nan())
    });
    ranges.apply(call, x, function)
}

/// The range of the levels `min..=max`, moved so that 0 is exactly one of them.
pub(crate) fn nudged(low: f32, step: f32, min: f32, max: f32) -> (f32, f32) {
    let zero = libm::roundf((min - low / step).clamp(min, max));
    ((min - zero) * step, (max - zero) * step)
}

pub(crate) fn quantize_and_dequantize(call: &Call) -> Result<Tensor> {
    let (x, axis, is_v3) = (&call.inputs[0], channel_axis(call)?, call.op() == Op::QuantizeAndDequantizeV3);
    let (is_signed, is_given) = (call.flag("signed_input")?, call.flag("range_given")?);
    let bits = if is_v3 { call.scalar(3)? } else { call.int("num_bits")? };
    require(bits > 0 && bits < 63 - i64::from(is_signed), "the number of bits is out of range")?;
    let rounds_up = match if is_v3 { "HALF_TO_EVEN" } else { call.text("round_mode")? } {
        "HALF_TO_EVEN" => false,
        "HALF_UP" => true,
        _ => return Err(EvalError::Invalid("round_mode is invalid")),
    };
    let max = (1i64 << (bits - i64::from(is_signed))) - 1;
    let min = if is_signed { i64::from(call.flag("narrow_range")?) - max - 1 } else { 0 };
    require_shapes(if is_v3 { x.rank() > 0 } else { !is_given || axis.is_none() })?;
    call.mode.decline_if(x.count() == 0, BAD_RANGE)?;
    if is_given && call.mode == Mode::Run {
        let is_reversed = call.floats(1)?.iter().zip(&call.floats(2)?).any(|(low, high)| low > high);
        require(!is_reversed, "the range is empty")?;
    }
    let ranges = if is_given {
        Ranges::given(call, axis)?
    } else {
        let others: Vec<_> = (0..x.rank()).map(|at| Some(at) != axis).collect();
        let end =
            |reducer| Ok::<_, EvalError>(reduce(call, reducer, x, &others)?.reshaped(&Ranges::channel_shape(x, axis))?);
        Ranges { low: end(Reducer::Min)?, high: end(Reducer::Max)? }
    };
    let levels = Levels { min: min as f64, max: max as f64, clips: is_given, rounds_up, mode: call.mode };
    let function =
        with_type!(x.dtype(), T, Loop::ternary(move |x: T, low, high| levels.round(x, low, high)), F32 f32, F64 f64);
    ranges.apply(call, x, function)
}

#[derive(Clone, Copy)]
struct Levels {
    min: f64,
    max: f64,
    clips: bool,
    /// Ties round up, not to even.
    rounds_up: bool,
    mode: Mode,
}

impl Levels {
    /// Levels are symmetric about 0, and the end of the range that needs the larger step sets the scale.
    fn round<T: Float>(self, x: T, low: T, high: T) -> Option<T> {
        let (min, max) = (T::from_double(self.min), T::from_double(self.max));
        let scale = |level: T, end: T| if level.times(end).double() > 0.0 { level.over(end) } else { T::HIGHEST };
        let low_decides = scale(min, low).double() < scale(max, high).double();
        let (level, end) = if low_decides { (min, low) } else { (max, high) };
        let (scale, step) = (scale(level, end), end.over(level));
        self.mode.accept((), low.double() <= high.double())?;
        self.mode.accept((), (1e-25..1e25).contains(&step.double()))?;
        let (low, high) = if low_decides { (low, max.times(step)) } else { (min.times(step), high) };
        let x = if self.clips { clipped(x, low, high, self.mode)? } else { x };
        let level = match self.rounds_up {
            // The sum is rounded first, so the float just below 0.5 rounds up too.
            true => libm::floor(x.times(scale).plus(T::from_double(0.5)).double()),
            false => libm::rint(x.times(scale).double()),
        };
        Some(T::from_double(level).times(step))
    }
}
