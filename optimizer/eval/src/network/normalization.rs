//! Batch normalization and local response normalization.

use grapline_ir::{DType, Op, Tensor};

use super::Layout;
use crate::{
    Call,
    buffer::{for_rows, typed},
    call::{BAD_ATTR, size},
    elementwise::cast::converted,
    error::{Result, require_shapes},
    reduce::{Reducer, reduce},
};

/// Batch-normalizes `x`. `vectors` are the scale, offset, mean and variance, in the dtype of `x`.
pub(super) fn normalized(
    call: &Call,
    layout: Layout,
    x: &Tensor,
    vectors: [&Tensor; 4],
    epsilon: f32,
) -> Result<Tensor> {
    let [scale, offset, mean, variance] = vectors.map(|vector| layout.per_channel(x, vector));
    let epsilon = converted(call, &Tensor::scalar(epsilon), x.dtype())?;
    let inverse = call.apply(Op::Rsqrt, &[&call.apply(Op::AddV2, &[&variance?, &epsilon])?])?;
    let (factor, centered) = (call.apply(Op::Mul, &[&inverse, &scale?])?, call.apply(Op::Sub, &[x, &mean?])?);
    call.apply(Op::AddV2, &[&call.apply(Op::Mul, &[&centered, &factor])?, &offset?])
}

pub(crate) fn fused_batch_norm(call: &Call) -> Result<Vec<Tensor>> {
    let (dtype, layout) = (call.inputs[0].dtype(), Layout::of(call, call.inputs[0].rank())?);
    let x = converted(call, &call.inputs[0], DType::F32)?;
    let [scale, offset, old_mean, old_variance] = [1, 2, 3, 4].map(|input| &call.inputs[input]);
    let [mean, variance, running_mean, running_variance] = match call.operation.is_training().ok_or(BAD_ATTR)? {
        true => statistics(call, layout, &x)?,
        false => [old_mean, old_variance, old_mean, old_variance].map(Tensor::clone),
    };
    let y = normalized(call, layout, &x, [scale, offset, &mean, &variance], call.float("epsilon")?)?;
    let mut outputs = vec![converted(call, &y, dtype)?, running_mean, running_variance, mean, variance];
    outputs.extend((call.op() == Op::FusedBatchNormV3).then(|| Tensor::scalar(0f32)));
    Ok(outputs)
}

/// The batch mean and variance, followed by the running mean and variance.
fn statistics(call: &Call, layout: Layout, x: &Tensor) -> Result<[Tensor; 4]> {
    let channels = layout.channel_axis(x.rank());
    let others: Vec<_> = (0..x.rank()).map(|axis| axis != channels).collect();
    let mean = reduce(call, Reducer::Mean, x, &others)?;
    let squares = call.apply(Op::SquaredDifference, &[x, &layout.per_channel(x, &mean)?])?;
    let variance = reduce(call, Reducer::Mean, &squares, &others)?;
    let (count, rate) = ((x.count() / mean.count().max(1)) as f32, call.float("exponential_avg_factor")?);
    let times = |vector: &Tensor, factor: f32| call.apply(Op::Mul, &[vector, &Tensor::scalar(factor)]);
    let running = |old: &Tensor, new: &Tensor, correction: f32| {
        if rate == 1.0 {
            return times(new, correction);
        }
        require_shapes(old.shape() == new.shape())?;
        call.apply(Op::AddV2, &[&times(old, 1.0 - rate)?, &times(new, rate * correction)?])
    };
    let running_mean = running(&call.inputs[3], &mean, 1.0)?;
    let running_variance = running(&call.inputs[4], &variance, count / (count - 1.0).max(1.0))?;
    Ok([mean, variance, running_mean, running_variance])
}

/// `BatchNormWithGlobalNormalization`, which the oldest frozen models have.
pub(crate) fn global_batch_norm(call: &Call) -> Result<Tensor> {
    let [x, mean, variance, offset, scale] = [0, 1, 2, 3, 4].map(|input| &call.inputs[input]);
    require_shapes(x.rank() == 4)?;
    let scale = if call.flag("scale_after_normalization")? { scale } else { &call.apply(Op::OnesLike, &[mean])? };
    normalized(call, Layout::ChannelsLast, x, [scale, offset, mean, variance], call.float("variance_epsilon")?)
}

pub(crate) fn local_response(call: &Call) -> Result<Tensor> {
    let (input, radius) = (&call.inputs[0], size(call.int("depth_radius")?)?);
    let (bias, alpha, beta) = (call.float("bias")?, call.float("alpha")?, call.float("beta")?);
    require_shapes(input.rank() == 4)?;
    let (floats, channels) = (converted(call, input, DType::F32)?, input.shape()[3]);
    let (x, mut out, radius) = (typed::<f32>(&floats)?, call.zeroed::<f32>(input.shape())?, radius.min(channels));
    call.charge(out.len(), 2 * radius + 16)?;
    for_rows(&mut out, channels, 2 * radius + 16, |number, out| {
        let pixel = &x[number * channels..][..channels];
        for (channel, result) in out.iter_mut().enumerate() {
            let near = &pixel[channel.saturating_sub(radius)..channels.min(channel + radius + 1)];
            *result = pixel[channel] * (bias + alpha * near.iter().map(|x| x * x).sum::<f32>()).powf(-beta);
        }
    });
    converted(call, &Tensor::new(input.shape(), out), input.dtype())
}
