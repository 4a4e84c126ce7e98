//! Gradients of convolution filters, pools and normalization.

use grapline_ir::{DType, Op, Operation, Tensor};

use super::{
    Layout,
    window::{Window, spatial},
};
use crate::{
    Call,
    buffer::{RawBytes, checked_count, for_rows, typed},
    call::{BAD_ATTR, size},
    elementwise::cast::converted,
    error::{BAD_SHAPES, Result, require_shapes},
    linalg::gemm::compute_type,
};

/// The gradient for a filter: the im2col matrix, transposed, times the incoming gradient.
pub(crate) fn filter(call: &Call) -> Result<Tensor> {
    let (shape, dtype, rank) = (call.shape(1)?, call.inputs[0].dtype(), call.inputs[0].rank());
    let (layout, wide) = (Layout::of(call, rank)?, compute_type(dtype));
    require_shapes(shape.len() == rank && call.inputs[2].rank() == rank && checked_count(&shape)? > 0)?;
    let [x, y] = [0, 2].map(|input| converted(call, &layout.to_channels_last(call, &call.inputs[input])?, wide));
    let (x, y, (sizes, &[mut depth, mut outputs])) = (x?, y?, shape.split_last_chunk().ok_or(BAD_SHAPES)?);
    let (window, inputs) = (Window::new(call, layout, x.shape(), sizes, call.strides()?)?, x.shape()[rank - 1]);
    if call.op() == Op::DepthwiseConv2dNativeBackpropFilter {
        require_shapes(depth == inputs)?;
        (depth, outputs) = (1, depth * outputs);
    }
    let (groups, windows) = (inputs / depth, y.count() / outputs);
    require_shapes(inputs.is_multiple_of(depth) && outputs.is_multiple_of(groups))?;
    require_shapes(y.shape() == &window.output_shape(outputs)[..])?;
    let (mut patches, pixel) = (call.zeros(wide, &[windows, window.tap_count(), groups, depth])?, inputs * x.width());
    for_rows(&mut patches.bytes, window.tap_count() * pixel, 1, |number, patch| {
        window.read(number, x.data(), pixel, patch)
    });
    let product = Operation::new(Op::Einsum).with("T", wide).with("N", 2i64).with("equation", "wtgi,wgo->tigo");
    let result = call.nested(&product, &[patches.finish()?, y.reshaped(&[windows, groups, outputs / groups])?])?;
    converted(call, &result.reshaped(&shape)?, dtype)
}

fn pixels(call: &Call, layout: Layout, input: usize) -> Result<Vec<f64>> {
    let x = converted(call, &layout.to_channels_last(call, &call.inputs[input])?, DType::F64)?;
    call.reserve(x.count(), size_of::<f64>())?;
    Ok(typed(&x)?.into_owned())
}

/// The gradients of pools. The first maximum of a window gets all of it.
pub(crate) fn pool(call: &Call) -> Result<Tensor> {
    let is_average = matches!(call.op(), Op::AvgPoolGrad | Op::AvgPool3DGrad);
    let (shape, input) = if is_average { (call.shape(0)?, 1) } else { (call.inputs[0].shape().into(), 2) };
    let (layout, gradient) = (Layout::of(call, shape.len())?, &call.inputs[input]);
    let (sizes, strides) = match call.op() {
        Op::MaxPoolGradV2 => (call.vector(3)?, call.vector(4)?),
        _ => (call.int_list("ksize")?.to_vec(), call.strides()?.to_vec()),
    };
    let (sizes, shape) = (spatial(&sizes, layout, shape.len())?, layout.reordered(&shape));
    let (mut out, channels) = (call.zeroed::<f64>(&shape)?, shape[shape.len() - 1]);
    let window = Window::new(call, layout, &shape, &sizes, &strides)?;
    require_shapes(gradient.rank() == shape.len() && call.inputs[1].shape() == gradient.shape())?;
    require_shapes(window.output_shape(channels)[..] == layout.reordered(gradient.shape()))?;
    call.charge(gradient.count(), window.tap_count().min(out.len()))?;
    let (x, mut taps) = (if is_average { Vec::new() } else { pixels(call, layout, 0)? }, Vec::new());
    for (number, slopes) in pixels(call, layout, input)?.chunks(channels.max(1)).enumerate() {
        taps.clear();
        window.for_each_tap(number, |_, pixel| taps.push(pixel * channels));
        for (channel, slope) in slopes.iter().enumerate() {
            let positions = taps.iter().map(|first| first + channel);
            if is_average {
                positions.for_each(|at| out[at] += slope / taps.len() as f64);
            } else if let Some(best) = positions.reduce(|best, at| if x[best] < x[at] { at } else { best }) {
                out[best] += slope;
            }
        }
    }
    layout.restored(call, &call.float_tensor(gradient.dtype(), &shape, out)?)
}

/// The gradients for the input, the scale and the offset. In training, the mean and variance depend on the input too.
pub(crate) fn batch_norm(call: &Call) -> Result<Vec<Tensor>> {
    let (shape, layout) = (call.inputs[0].shape(), Layout::of(call, call.inputs[0].rank())?);
    let channels = shape[layout.channel_axis(shape.len())];
    require_shapes(call.inputs[1].shape() == shape && call.inputs[2..5].iter().all(|it| it.shape() == [channels]))?;
    let (mut slopes, x) = (pixels(call, layout, 0)?, pixels(call, layout, 1)?);
    let (scale, mean, epsilon) = (call.floats(2)?, call.floats(3)?, f64::from(call.float("epsilon")?));
    let inverse: Vec<_> = call.floats(4)?.iter().map(|variance| 1.0 / (variance + epsilon).sqrt()).collect();
    let normalized = |at: usize| (x[at] - mean[at % channels]) * inverse[at % channels];
    call.charge(x.len(), 16)?;
    let (mut of_scale, mut of_offset) = (vec![0.0; channels], vec![0.0; channels]);
    for (at, slope) in slopes.iter().enumerate() {
        of_scale[at % channels] += slope * normalized(at);
        of_offset[at % channels] += slope;
    }
    let is_training = call.operation.is_training().ok_or(BAD_ATTR)?;
    for (at, slope) in slopes.iter_mut().enumerate() {
        let channel = at % channels;
        if is_training {
            *slope -= (of_offset[channel] + normalized(at) * of_scale[channel]) / (x.len() / channels) as f64;
        }
        *slope *= scale[channel] * inverse[channel];
    }
    let of_x = layout.restored(call, &call.float_tensor(call.inputs[0].dtype(), &layout.reordered(shape), slopes)?)?;
    let vector = |values: Vec<f64>| call.float_tensor(DType::F32, &[values.len()], values);
    Ok(vec![of_x, vector(of_scale)?, vector(of_offset)?, vector(Vec::new())?, vector(Vec::new())?])
}

/// `LRNGrad`, from the incoming gradient, the input and the output.
pub(crate) fn local_response(call: &Call) -> Result<Tensor> {
    let (shape, radius) = (call.inputs[0].shape(), size(call.int("depth_radius")?)?);
    require_shapes(shape.len() == 4 && call.inputs.iter().all(|input| input.shape() == shape))?;
    let [bias, alpha, beta] = [call.float("bias")?, call.float("alpha")?, call.float("beta")?].map(f64::from);
    let (slopes, x, y, mut out) = (call.floats(0)?, call.floats(1)?, call.floats(2)?, call.zeroed::<f64>(shape)?);
    let (channels, radius) = (shape[3], radius.min(shape[3]));
    call.charge(out.len(), 4 * radius + 16)?;
    for (at, slope) in slopes.into_iter().enumerate() {
        let near = at - radius.min(at % channels)..=at + radius.min(channels - 1 - at % channels);
        let norm = bias + alpha * x[near.clone()].iter().map(|x| x * x).sum::<f64>();
        near.for_each(|other| out[other] -= slope * 2.0 * alpha * beta * x[other] * y[at] / norm);
        out[at] += slope * norm.powf(-beta);
    }
    call.float_tensor(call.inputs[0].dtype(), shape, out)
}
