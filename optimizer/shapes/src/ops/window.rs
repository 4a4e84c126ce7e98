//! Convolutions, pools and other ops that slide a window.

use grapline_ir::{Op, Padding};

use super::{
    ShapeFunction,
    array::pads,
    context::{Context, Shape, unify},
};
use crate::Dim;

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    use Op::*;
    Some(match op {
        Conv2D | _FusedConv2D => |c| convolution(c, 4),
        Conv3D | _FusedConv3D => |c| convolution(c, 5),
        QuantizedConv2D => |c| c.emit_then_scalars(|c| convolution(c, 4)),
        DepthwiseConv2dNative | _FusedDepthwiseConv2dNative => depthwise,
        FusedPadConv2D | FusedResizeAndPadConv2D => pad_and_convolution,
        Conv2DBackpropInput => |c| transposed_convolution(c, 4),
        Conv3DBackpropInputV2 => |c| transposed_convolution(c, 5),
        Dilation2D => |c| {
            let (input, filter) = (c.ranked(0, 4)?, c.ranked(1, 3)?);
            let window = Window::of(c, c.node.strides()?, Some(c.node.ints("rates")?))?;
            window.emit(c, &input, &filter[..2], unify(input[3], filter[2])?)
        },
        MaxPool | AvgPool => |c| pool(c, 4),
        MaxPool3D | AvgPool3D => |c| pool(c, 5),
        MaxPoolV2 => |c| match c.input(1).known_elements().zip(c.input(2).known_elements()) {
            Some((sizes, strides)) => pool_with(c, 4, &sizes, &strides),
            None => c.channels_first().and_then(|_| c.emit_holes(4)),
        },
        MaxPoolWithArgmax => |c| pool(c, 4).and_then(|()| c.emit_fact(c.outputs[0].clone())),
        QuantizedMaxPool | QuantizedAvgPool => |c| c.emit_then_scalars(|c| pool(c, 4)),
        ExtractImagePatches => |c| patches(c, 4, Some(c.node.ints("rates")?)),
        ExtractVolumePatches => |c| patches(c, 5, None),
        _ => return None,
    })
}

/// The attrs of a sliding window. The lists have an entry for each axis of the input.
struct Window<'a> {
    channel_axis: usize,
    strides: &'a [i64],
    dilations: Option<&'a [i64]>,
    padding: Padding<'a>,
}

impl<'a> Window<'a> {
    fn of<'c: 'a>(c: &Context<'c>, strides: &'a [i64], dilations: Option<&'a [i64]>) -> Option<Self> {
        let channel_axis = if c.channels_first()? { 1 } else { strides.len().checked_sub(1)? };
        Some(Self { channel_axis, strides, dilations, padding: c.node.padding()? })
    }

    fn of_convolution<'c: 'a>(c: &Context<'c>) -> Option<Self> {
        has_plain_layout(c).then_some(())?;
        Self::of(c, c.node.strides()?, Some(c.node.dilations()?))
    }

    fn spatial_axes(&self) -> impl Iterator<Item = usize> {
        (1..self.strides.len()).filter(|&axis| axis != self.channel_axis)
    }

    /// The spatial entries of a per-axis list.
    fn spatial(&self, sizes: &[i64]) -> Option<Shape> {
        self.spatial_axes().map(|axis| sizes.get(axis).copied().map(Dim::of)).collect()
    }

    /// Emits the output for a window of these spatial sizes.
    fn emit(&self, c: &mut Context, input: &[Dim], sizes: &[Dim], channels: Dim) -> Option<()> {
        (self.strides.len() == input.len()).then_some(())?;
        let mut dims = Shape::from(input);
        dims[self.channel_axis] = channels;
        for (axis, &size) in self.spatial_axes().zip(sizes) {
            dims[axis] = self.positions(c, axis, input[axis], size)?;
        }
        c.emit(&dims)
    }

    fn positions(&self, c: &mut Context, axis: usize, input: Dim, size: Dim) -> Option<Dim> {
        let stride = Some(self.strides[axis]).filter(|&stride| stride > 0)?;
        let pad = match self.padding {
            Padding::Same => return Some(c.ceil_div(input, stride)),
            Padding::Valid => 0,
            Padding::Explicit(paddings) => paddings.get(2 * axis)?.checked_add(*paddings.get(2 * axis + 1)?)?,
        };
        let dilation = self.dilations.map_or(Some(&1), |dilations| dilations.get(axis))?;
        let gaps = c.add(size, Dim::of(-1));
        let (reach, padded) = (c.mul(gaps, Dim::of(*dilation)), c.add(input, Dim::of(pad)));
        let starts = c.sub(padded, reach);
        let positions = c.ceil_div(starts, stride);
        Some(c.max(positions, Dim::ZERO))
    }
}

/// False for the nonstandard filter formats and paddings of vendors' convolutions.
pub(super) fn has_plain_layout(c: &Context) -> bool {
    let has_own_padding = c.node.attr("padding_list").is_some() && c.node.ints("padding_list") != Some(&[]);
    !has_own_padding && (c.node.attr("filter_format").is_none() || c.node.text("filter_format") == Some("HWIO"))
}

/// Whether the window is larger than the input on some axis. A kernel may then return an empty result, but TensorFlow's
/// import computes a negative size. The shape function has already run on `c`.
pub(super) fn is_wider_than_input(c: &Context) -> Option<bool> {
    function(c.node.op()).filter(|_| !c.node.op().is_conv_backprop_input())?;
    let is_empty = c.outputs.first()?.dims()?.get(1..)?.contains(&Dim::ZERO);
    Some(is_empty && c.node.padding()? != Padding::Same)
}

fn convolution(c: &mut Context, rank: usize) -> Option<()> {
    let (window, input, filter) = (Window::of_convolution(c)?, c.ranked(0, rank)?, c.ranked(1, rank)?);
    window.emit(c, &input, &filter[..rank - 2], filter[rank - 1])
}

fn depthwise(c: &mut Context) -> Option<()> {
    let (window, input, mut filter) = (Window::of_convolution(c)?, c.ranked(0, 4)?, c.ranked(1, 4)?);
    // Some kernels obey dilations and others ignore them.
    if c.node.is_dilated() {
        (filter[0], filter[1]) = (c.size(), c.size());
    }
    let channels = c.mul(unify(*input.get(window.channel_axis)?, filter[2])?, filter[3]);
    window.emit(c, &input, &filter[..2], channels)
}

fn pad_and_convolution(c: &mut Context) -> Option<()> {
    let last = c.inputs.len() - 1;
    let (mut input, filter) = (c.ranked(0, 4)?, c.ranked(last, 4)?);
    if c.node.op() == Op::FusedResizeAndPadConv2D {
        input[1..3].copy_from_slice(&c.values_counted(1, 2)?);
    }
    input.iter_mut().zip(pads(c, last - 1, 4)?).for_each(|(size, pad)| *size = c.add(*size, pad));
    Window::of(c, c.node.strides()?, None)?.emit(c, &input, &filter[..2], filter[3])
}

/// The first input is the output shape or, for a 2-D convolution, may be just its height and width.
fn transposed_convolution(c: &mut Context, rank: usize) -> Option<()> {
    let (channels_first, filter, gradient) = (c.channels_first()?, c.ranked(1, rank)?, c.ranked(2, rank)?);
    match c.values(0) {
        Some(sizes) if sizes.len() == rank => {
            let batch = if gradient[0].known().is_some() || !c.is_nonnegative(sizes[0]) { &gradient } else { &sizes };
            c.emit_parts(&[&batch[..1], &sizes[1..]])
        }
        Some(sizes) if sizes.len() == 2 && rank == 4 && channels_first => {
            c.emit_parts(&[&gradient[..1], &filter[2..3], &sizes])
        }
        Some(sizes) if sizes.len() == 2 && rank == 4 => c.emit_parts(&[&gradient[..1], &sizes, &filter[2..3]]),
        _ => c.emit_holes(rank),
    }
}

fn pool(c: &mut Context, rank: usize) -> Option<()> {
    pool_with(c, rank, c.node.ints("ksize")?, c.node.strides()?)
}

fn pool_with(c: &mut Context, rank: usize, sizes: &[i64], strides: &[i64]) -> Option<()> {
    let (window, input) = (Window::of(c, strides, None)?, c.ranked(0, rank)?);
    (sizes.len() == rank && strides.len() == rank && sizes[0] == 1 && strides[0] == 1).then_some(())?;
    let (depth, depth_stride) = (sizes[window.channel_axis], strides[window.channel_axis]);
    if depth == 1 {
        return window.emit(c, &input, &window.spatial(sizes)?, input[window.channel_axis]);
    }
    // A pool across channels leaves the spatial axes alone, whatever their strides.
    (matches!(c.node.op(), Op::MaxPool | Op::MaxPoolV2) && depth == depth_stride).then_some(())?;
    let mut dims = input;
    dims[window.channel_axis] = c.floor_div(dims[window.channel_axis], Dim::of(depth));
    c.emit(&dims)
}

fn patches(c: &mut Context, rank: usize, rates: Option<&[i64]>) -> Option<()> {
    let (window, input) = (Window::of(c, c.node.strides()?, rates)?, c.ranked(0, rank)?);
    let sizes = window.spatial(c.node.ints("ksizes")?)?;
    let area = c.product(&sizes);
    let channels = c.mul(area, input[rank - 1]);
    window.emit(c, &input, &sizes, channels)
}
