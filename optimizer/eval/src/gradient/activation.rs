//! Gradients of elementwise functions.

use grapline_ir::{Op, Tensor};

use crate::{
    Call,
    buffer::typed,
    elementwise::quantize::nudged,
    error::{BAD_SHAPES, Result, require, require_shapes},
};

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_ALPHA: f64 = 1.673_263_242_354_377_3;

pub(crate) fn gradient(call: &Call) -> Result<Tensor> {
    let (op, x) = (call.op(), &call.inputs[0]);
    require_shapes(x.shape() == call.inputs[1].shape())?;
    let alpha = f64::from(call.operation.float("alpha").unwrap_or(0.0));
    let function = |(a, b): (f64, f64)| match op {
        // The incoming gradient, and the function's input.
        Op::ReluGrad => a * f64::from(b > 0.0),
        Op::Relu6Grad => a * f64::from(b > 0.0 && b < 6.0),
        Op::LeakyReluGrad => a * if b > 0.0 { 1.0 } else { alpha },
        Op::SoftplusGrad => a / (1.0 + (-b).exp()),
        Op::SoftsignGrad => a / (1.0 + b.abs()).powi(2),
        // The incoming gradient, and the function's output.
        Op::EluGrad => a * if b < 0.0 { b + 1.0 } else { 1.0 },
        Op::SeluGrad => a * if b < 0.0 { b + SELU_SCALE * SELU_ALPHA } else { SELU_SCALE },
        // The function's output, and the incoming gradient.
        Op::SigmoidGrad => b * a * (1.0 - a),
        Op::TanhGrad => b * (1.0 - a * a),
        Op::SqrtGrad => 0.5 * b / a,
        Op::RsqrtGrad => -0.5 * (b * a) * (a * a),
        _ => -b * a * a,
    };
    call.charge(x.count(), 8)?;
    call.float_tensor(x.dtype(), x.shape(), call.floats(0)?.into_iter().zip(call.floats(1)?).map(function).collect())
}

/// The gradients of the `FakeQuant` ops. What lies outside the range goes to the bound that clipped it.
pub(crate) fn fake_quantize(call: &Call) -> Result<Vec<Tensor>> {
    let (x, bits) = (&call.inputs[1], call.int("num_bits")?);
    require((2..=16).contains(&bits), "the number of bits is out of range")?;
    let (min, max) = (f32::from(call.flag("narrow_range")?), ((1 << bits) - 1) as f32);
    let shape = match call.op() {
        Op::FakeQuantWithMinMaxVarsPerChannelGradient => std::slice::from_ref(x.shape().last().ok_or(BAD_SHAPES)?),
        _ => &[],
    };
    require_shapes(call.inputs[0].shape() == x.shape() && call.inputs[2..].iter().all(|bound| bound.shape() == shape))?;
    let bound = |input: usize, attr| match call.inputs.get(input) {
        Some(bounds) => typed::<f32>(bounds).map(|bounds| bounds.into_owned()),
        None => call.float(attr).map(|bound| vec![bound]),
    };
    let (lows, highs) = (bound(2, "min")?, bound(3, "max")?);
    require(call.inputs.len() > 2 || lows < highs, "the range is empty")?;
    let [mut of_x, mut of_low, mut of_high] =
        [call.zeroed::<f32>(x.shape())?, call.zeroed(shape)?, call.zeroed(shape)?];
    for (at, (slope, value)) in typed::<f32>(&call.inputs[0])?.iter().zip(typed::<f32>(x)?.iter()).enumerate() {
        let channel = at % lows.len();
        let (low, high) = match (lows[channel], highs[channel]) {
            (0.0, 0.0) => (f32::NEG_INFINITY, f32::INFINITY),
            (low, high) => nudged(low, (high - low) / (max - min), min, max),
        };
        of_x[at] = slope * f32::from((low..=high).contains(value));
        of_low[channel] += slope * f32::from(*value < low);
        of_high[channel] += slope * f32::from(*value > high);
    }
    let mut outputs = vec![Tensor::new(x.shape(), of_x), Tensor::new(shape, of_low), Tensor::new(shape, of_high)];
    outputs.truncate(call.inputs.len() - 1);
    Ok(outputs)
}
