//! The `Quantized*` ops. Each quantized tensor comes with two scalars: the min and max of its float range.

use grapline_ir::{DType, Op, Operation, Tensor};

use super::{convolution::convolved, pool::pooled};
use crate::{
    Call,
    buffer::typed,
    elementwise::{Loop, cast::converted, complex::retyped},
    error::{NO_DTYPE, Result, decline_if, require},
};

#[derive(Clone, Copy)]
struct Scale {
    low: f32,
    high: f32,
    min: f64,
    /// One less than the number of levels.
    gaps: f64,
}

impl Scale {
    fn of_uint8(low: f32, high: f32) -> Self {
        Self { low, high, min: 0.0, gaps: u8::MAX.into() }
    }

    fn of_int32(low: f32, high: f32) -> Self {
        Self { low, high, min: i32::MIN.into(), gaps: u32::MAX.into() }
    }

    /// Reads the min from input `first`, and the max from the next.
    fn given(call: &Call, first: usize, make: fn(f32, f32) -> Self) -> Result<Self> {
        Ok(make(call.single_float(first)? as f32, call.single_float(first + 1)? as f32))
    }

    fn step(self) -> f64 {
        self.span() / (self.gaps + 1.0)
    }

    /// The range, widened by one step. The min of a sum's range is a rounding tie, so every rounding here matters.
    fn span(self) -> f64 {
        f64::from(self.high - self.low) * ((self.gaps + 1.0) / self.gaps)
    }

    /// The quantized level of a float. It may be out of the dtype's range.
    fn level(self, value: f32) -> f64 {
        let rounded = |value: f32| (f64::from(value) * ((self.gaps + 1.0) / self.span())).round();
        self.min + if self.low == self.high { 0.0 } else { rounded(value) - rounded(self.low) }
    }

    fn value(self, level: f64) -> f32 {
        let step = self.step() as f32;
        let value = f64::from((self.low / step).round() * step) + (level - self.min) * self.step();
        if self.low == self.high { self.low } else { value as f32 }
    }

    /// The range of the product of two quantized values whose zero points have been subtracted.
    fn times(self, other: Self) -> Self {
        let step = (self.high - self.low) / 255.0 * ((other.high - other.low) / 255.0);
        Self::of_int32(step * i32::MIN as f32, step * i32::MAX as f32)
    }

    fn outputs(self, levels: &Tensor, dtype: DType) -> Result<Vec<Tensor>> {
        Ok(vec![retyped(levels, dtype, levels.shape())?, Tensor::scalar(self.low), Tensor::scalar(self.high)])
    }
}

/// Reinterprets a quantized input as plain integers. `dtypes` are those required of it and of the first output.
fn levels(call: &Call, input: usize, dtypes: [DType; 2]) -> Result<Tensor> {
    let x = &call.inputs[input];
    if x.dtype() != dtypes[0] || call.operation.output_type(0) != Some(dtypes[1]) {
        return Err(NO_DTYPE);
    }
    retyped(x, if x.dtype() == DType::QU8 { DType::U8 } else { DType::I32 }, x.shape())
}

const WIDENING: [DType; 2] = [DType::QU8, DType::QI32];

fn scales_of_pair(call: &Call) -> Result<[Scale; 2]> {
    let scales = [Scale::given(call, 2, Scale::of_uint8)?, Scale::given(call, 4, Scale::of_uint8)?];
    require(scales.iter().all(|scale| scale.low < scale.high), "a range is empty")?;
    if matches!(call.op(), Op::QuantizedAdd | Op::QuantizedMul) {
        let sizes = |shape: &[usize]| shape.iter().copied().skip_while(|&size| size == 1).collect::<Vec<_>>();
        let (a, b) = (sizes(call.inputs[0].shape()), sizes(call.inputs[1].shape()));
        decline_if(!a.ends_with(&b) && !b.ends_with(&a), "its kernel broadcasts correctly only along leading axes")?;
    }
    Ok(scales)
}

/// `QuantizedMatMul`, `QuantizedConv2D` and `QuantizedMul`. Sums of such products are exact in `f64`.
pub(crate) fn multiply(call: &Call) -> Result<Vec<Tensor>> {
    let scales = scales_of_pair(call)?;
    let centered = |input: usize| {
        let levels = converted(call, &levels(call, input, WIDENING)?, DType::F64)?;
        call.apply(Op::Sub, &[&levels, &Tensor::scalar(scales[input].level(0.0))])
    };
    let (a, b) = (centered(0)?, centered(1)?);
    let result = match call.op() {
        Op::QuantizedConv2D => convolved(call, &a, &b)?,
        Op::QuantizedMatMul => {
            call.nested(&call.operation.clone().with_op(Op::MatMul).with("T", DType::F64), &[a, b])?
        }
        _ => call.apply(Op::Mul, &[&a, &b])?,
    };
    scales[0]
        .times(scales[1])
        .outputs(&converted(call, &converted(call, &result, DType::I64)?, DType::I32)?, DType::QI32)
}

/// oneDNN's convolution, in the form that `--precision int8` gives it.
pub(crate) fn convolve_with_bias(call: &Call) -> Result<Vec<Tensor>> {
    /// Sums of up to this many products of 8 by 7 bits are exact in `f32`.
    const EXACT_TERMS: usize = 1 << 10;
    let dtypes = Vec::from_iter(call.inputs.iter().take(3).map(Tensor::dtype));
    let is_supported = dtypes == [DType::QU8, DType::QI8, DType::QI32]
        && call.inputs.len() == 7
        && call.operation.is_channels_last()
        && call.operation.output_type(0) == Some(DType::QI32)
        && call.operation.strings("fused_ops").is_some_and(|names| names == ["BiasAdd"]);
    decline_if(!is_supported, "it has other dtypes, layout or fused ops than --precision int8 gives it")?;
    let bounds = (3..7).map(|input| call.single_float(input)).collect::<Result<Vec<_>>>()?;
    decline_if(bounds != [0.0, 255.0, -127.0, 127.0], "its ranges scale its levels")?;
    let plain = |input: usize, dtype| retyped(&call.inputs[input], dtype, call.inputs[input].shape());
    let (x, filter, bias) = (plain(0, DType::U8)?, plain(1, DType::I8)?, plain(2, DType::I32)?);
    let largest = typed::<i8>(&filter)?.iter().fold(0, |largest, level| level.unsigned_abs().max(largest));
    decline_if(largest > 64, "its weights have 8 bits, with which the result depends on the CPU")?;
    let is_short = filter.count() <= EXACT_TERMS * filter.shape().last().unwrap_or(&0);
    let wide = |levels: &Tensor| converted(call, levels, if is_short { DType::F32 } else { DType::F64 });
    let sums = converted(call, &convolved(call, &wide(&x)?, &wide(&filter)?)?, DType::I32)?;
    let biased = call.nested(&Operation::new(Op::BiasAdd).with("T", DType::I32), &[sums, bias])?;
    Scale::of_int32(i32::MIN as f32, i32::MAX as f32).outputs(&biased, DType::QI32)
}

pub(crate) fn add(call: &Call) -> Result<Vec<Tensor>> {
    /// How much wider the range of a sum is than that of its operands.
    const HEADROOM: f32 = (1 << 14) as f32;
    let scales = scales_of_pair(call)?;
    let bound = HEADROOM * scales.iter().map(|scale| scale.low.abs().max(scale.high.abs())).fold(0.0, f32::max);
    let sum = Scale::of_int32(-bound, bound);
    let term = |input: usize| {
        let (x, exact) =
            (levels(call, input, WIDENING)?, |level: u8| sum.level(scales[input].value(level.into())) as i32);
        // Only a scalar is requantized exactly. Other operands are scaled by an integer slope.
        let is_scalar = x.count() == 1 && (input == 0 || call.inputs[0].count() > 1);
        let (start, slope) =
            if is_scalar { (exact(typed(&x)?[0]), 0) } else { (exact(0), exact(1).wrapping_sub(exact(0))) };
        Loop::unary(move |level: u8| Some(start.wrapping_add(slope.wrapping_mul(level.into())))).apply(
            call,
            &[&x],
            DType::I32,
        )
    };
    sum.outputs(&call.apply(Op::AddV2, &[&term(0)?, &term(1)?])?, DType::QI32)
}

/// The ops that keep the range of their input.
pub(crate) fn same_range(call: &Call) -> Result<Vec<Tensor>> {
    let (x, scale) = (levels(call, 0, [DType::QU8; 2])?, Scale::given(call, call.inputs.len() - 2, Scale::of_uint8)?);
    let bound = |op, x: &Tensor, value| call.apply(op, &[x, &Tensor::scalar(scale.level(value) as u8)]);
    let result = match call.op() {
        Op::QuantizedMaxPool => pooled(call, &x)?,
        Op::QuantizedRelu => bound(Op::Maximum, &x, 0.0)?,
        Op::QuantizedRelu6 => bound(Op::Minimum, &bound(Op::Maximum, &x, 0.0)?, 6.0)?,
        _ => {
            let reshape = Operation::new(Op::Reshape).with("T", DType::U8).with("Tshape", call.inputs[1].dtype());
            call.nested(&reshape, &[x, call.inputs[1].clone()])?
        }
    };
    scale.outputs(&result, DType::QU8)
}

/// `RequantizationRange`: the range of the actual values, with the min lowered to at most 0.
pub(crate) fn requantization_range(call: &Call) -> Result<Vec<Tensor>> {
    let (x, scale) = (levels(call, 0, [DType::QI32, DType::F32])?, Scale::given(call, 1, Scale::of_int32)?);
    call.charge(x.count(), 1)?;
    let (min, max) = typed::<i32>(&x)?.iter().fold((i32::MAX, i32::MIN), |(a, b), &it| (a.min(it), b.max(it)));
    Ok(vec![Tensor::scalar(scale.value(min.into()).min(0.0)), Tensor::scalar(scale.value(max.into()))])
}

/// From 32 bits to 8. TensorFlow computes in fixed point, which affects values near a rounding tie.
pub(crate) fn requantize(call: &Call) -> Result<Vec<Tensor>> {
    const ONE: f64 = 65536.0;
    let (from, to) = (Scale::given(call, 1, Scale::of_int32)?, Scale::given(call, 3, Scale::of_uint8)?);
    require(to.low <= 0.0 && to.low <= to.high, "the requested range is reversed, or excludes 0")?;
    let span = f64::from(to.high - to.low);
    let fixed = |value: f32| if span == 0.0 { 0 } else { (255.0 * ONE * f64::from(value) / span) as i64 };
    let slope = fixed(from.high - from.low);
    let shift = fixed((from.low + from.high) / 2.0).wrapping_sub(fixed(to.low)).wrapping_add(ONE as i64 / 2);
    let moved = move |level: i32| (i64::from(level).wrapping_mul(slope) >> 32).wrapping_add(shift) >> 16;
    let x = levels(call, 0, [DType::QI32, DType::QU8])?;
    to.outputs(
        &Loop::unary(move |level| Some(moved(level).clamp(0, 255) as u8)).apply(call, &[&x], DType::U8)?,
        DType::QU8,
    )
}
