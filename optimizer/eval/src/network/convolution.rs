//! Convolutions, as MatMuls. Those with groups or in `float64` need im2col first.

use std::ops::Range;

use grapline_ir::{DType, Op, Operation, Tensor};
use ndarray::{ArrayBase, Axis, Ix2, RawData};

use super::{
    Layout,
    window::{SHIFTED, Window},
};
use crate::{
    Call, EvalError,
    buffer::{RawBytes, checked_count, for_blocks, for_rows, typed},
    call::dims,
    elementwise::cast::converted,
    error::{BAD_SHAPES, Result, decline_if, require, require_shapes},
    linalg::{
        direct::{self, Rows},
        gemm::{self, GemmFloat, compute_type, matrix, matrix_mut, multiply, with_compute_type},
    },
};

/// About how many im2col elements are built at a time, so that they stay in cache.
const BAND_ELEMENTS: usize = 1 << 18;
/// Each band repacks the weights, which does not pay off for fewer windows.
const MIN_BAND: usize = 256;

struct Convolution {
    window: Window,
    inputs: usize,
    outputs: usize,
    groups: usize,
}

impl Convolution {
    /// `input` is a shape with channels last.
    fn new(call: &Call, layout: Layout, input: &[usize], filter: &[usize]) -> Result<Self> {
        let (sizes, &[mut depth, mut outputs]) = filter.split_last_chunk().ok_or(BAD_SHAPES)?;
        let window = Window::new(call, layout, input, sizes, call.strides()?)?;
        let inputs = input[input.len() - 1];
        require_shapes(depth > 0 && inputs > 0 && outputs > 0)?;
        use Op::*;
        if matches!(call.op(), DepthwiseConv2dNative | DepthwiseConv2dNativeBackpropInput | _FusedDepthwiseConv2dNative)
        {
            require_shapes(depth == inputs)?;
            (depth, outputs) = (1, depth * outputs);
        }
        require_shapes(inputs.is_multiple_of(depth) && outputs.is_multiple_of(inputs / depth))?;
        Ok(Self { window, inputs, outputs, groups: inputs / depth })
    }

    /// The length of each dot product.
    fn depth(&self) -> usize {
        self.window.tap_count() * (self.inputs / self.groups)
    }

    fn band(&self) -> usize {
        (BAND_ELEMENTS / self.depth()).max(MIN_BAND)
    }

    /// Charges the budget for the work and the temporaries, given the number of windows.
    fn reserve(&self, call: &Call, windows: usize) -> Result<()> {
        call.reserve(checked_count(&[self.band().min(windows), self.depth()])?, size_of::<f64>())?;
        // A depthwise convolution has no im2col, and its multiplications are vectorized.
        let copies = self.depth().saturating_mul(self.groups);
        call.charge(windows, if self.groups == self.inputs { copies.div_ceil(4) } else { copies })?;
        gemm::charge(call, windows * self.outputs, self.depth())
    }

    fn input_channels(&self, group: usize) -> Range<usize> {
        group * (self.inputs / self.groups)..(group + 1) * (self.inputs / self.groups)
    }

    /// One group's columns of a matrix that has a column per output channel.
    fn of_group<S: RawData>(&self, matrix: ArrayBase<S, Ix2>, group: usize) -> ArrayBase<S, Ix2> {
        let width = self.outputs / self.groups;
        matrix.slice_axis_move(Axis(1), (group * width..(group + 1) * width).into())
    }

    fn forward<T: GemmFloat>(&self, x: &[T], filter: &[T], out: &mut [T]) {
        let (&Self { inputs, outputs, groups, .. }, depth) = (self, self.depth());
        if groups == 1 && self.window.is_pointwise() {
            return multiply(matrix(x, inputs), matrix(filter, outputs), matrix_mut(out, outputs));
        }
        if groups == inputs && groups > 1 {
            return for_rows(out, outputs, depth, |number, sums| self.depthwise(number, x, filter, sums));
        }
        for_blocks(out, self.band() * outputs, out.len().saturating_mul(depth), &|band, out| {
            let mut patches = vec![T::zero(); out.len() / outputs * depth];
            for group in 0..groups {
                let (channels, width) = (self.input_channels(group), inputs / groups);
                for (number, patch) in (band * self.band()..).zip(patches.chunks_mut(depth)) {
                    match groups {
                        1 => self.window.read(number, x, inputs, patch),
                        _ => self.window.for_each_tap(number, |tap, pixel| {
                            patch[tap * width..][..width].copy_from_slice(&x[pixel * inputs..][channels.clone()]);
                        }),
                    }
                }
                let weights = self.of_group(matrix(filter, outputs), group);
                multiply(matrix(&patches, depth), weights, self.of_group(matrix_mut(out, outputs), group));
            }
            true
        });
    }

    /// A convolution without groups, whose windows are read in place.
    fn forward_directly(&self, call: &Call, x: &[f32], filter: &[f32], shape: &[usize]) -> Result<Tensor> {
        let mut out = call.zeroed(shape)?;
        if !out.is_empty() {
            gemm::charge(call, out.len() / self.outputs * self.outputs.max(8), self.depth())?;
            let (elements, (mut runs, length)) =
                (&self.window.padded(call, x, self.inputs)?, self.window.padded_runs());
            runs.iter_mut().for_each(|offset| *offset *= self.inputs);
            let start = &|number| self.window.padded_start(number) * self.inputs;
            let rows = Rows { elements, start, runs: &runs, run_length: length * self.inputs };
            direct::multiply(&rows, matrix(filter, self.outputs), &mut out);
        }
        Ok(Tensor::new(shape, out))
    }

    /// One output pixel of a depthwise convolution. Its sums are too short for a MatMul to pay off.
    fn depthwise<T: GemmFloat>(&self, number: usize, x: &[T], filter: &[T], sums: &mut [T]) {
        let multiplier = self.outputs / self.inputs;
        self.window.for_each_tap(number, |tap, pixel| {
            let (values, weights) =
                (&x[pixel * self.inputs..][..self.inputs], &filter[tap * self.outputs..][..self.outputs]);
            if multiplier == 1 {
                sums.iter_mut().zip(weights).zip(values).for_each(|((sum, &weight), &value)| *sum += weight * value);
            } else {
                for ((sums, weights), &value) in sums.chunks_mut(multiplier).zip(weights.chunks(multiplier)).zip(values)
                {
                    sums.iter_mut().zip(weights).for_each(|(sum, &weight)| *sum += weight * value);
                }
            }
        });
    }

    /// The transposed convolution: each pixel of `y` adds one window to `out`.
    fn backward<T: GemmFloat>(&self, y: &[T], filter: &[T], out: &mut [T]) {
        let (depth, width) = (self.depth(), self.inputs / self.groups);
        for (band, y) in y.chunks(self.band() * self.outputs).enumerate() {
            let mut patches = vec![T::zero(); y.len() / self.outputs * depth];
            for group in 0..self.groups {
                let [pixels, weights] = [y, filter].map(|it| self.of_group(matrix(it, self.outputs), group));
                multiply(pixels, weights.t(), matrix_mut(&mut patches, depth));
                for (number, patch) in (band * self.band()..).zip(patches.chunks(depth)) {
                    self.window.for_each_tap(number, |tap, pixel| {
                        let sums = &mut out[pixel * self.inputs..][self.input_channels(group)];
                        sums.iter_mut().zip(&patch[tap * width..]).for_each(|(sum, &term)| *sum += term);
                    });
                }
            }
        }
    }
}

pub(crate) fn convolve(call: &Call) -> Result<Tensor> {
    convolved(call, &call.inputs[0], &call.inputs[1])
}

/// `FusedPadConv2D`.
pub(crate) fn pad_and_convolve(call: &Call) -> Result<Tensor> {
    decline_if(call.inputs[0].shape().first() > Some(&1), "its kernel is wrong for all images but the first")?;
    decline_if(call.strides()?.iter().any(|&stride| stride > 2), SHIFTED)?;
    let pad = Operation::new(Op::MirrorPad).with("T", call.dtype("T")?).with("mode", call.text("mode")?);
    convolved(call, &call.nested(&pad, &call.inputs[..2])?, &call.inputs[2])
}

/// Convolves `x` with the attrs of `call`. Integers are summed as `f64`.
pub(crate) fn convolved(call: &Call, x: &Tensor, filter: &Tensor) -> Result<Tensor> {
    let (rank, dtype, wide) = (filter.rank(), x.dtype(), compute_type(x.dtype()));
    if call.operation.int("batch_dims").is_some_and(|count| count != 1) {
        return Err(EvalError::Unsupported("several batch axes"));
    }
    require(call.operation.text("filter_format").is_none_or(|it| it == "HWIO"), "filter_format is invalid")?;
    require_shapes(x.rank() == rank)?;
    let layout = Layout::of(call, rank)?;
    let convolution = Convolution::new(call, layout, &layout.reordered(x.shape()), filter.shape())?;
    let (x, filter) = (converted(call, &layout.to_channels_last(call, x)?, wide)?, converted(call, filter, wide)?);
    let shape = convolution.window.output_shape(convolution.outputs);
    let result = if wide == DType::F32 && convolution.groups == 1 {
        convolution.forward_directly(call, &typed(&x)?, &typed(&filter)?, &shape)?
    } else {
        convolution.reserve(call, checked_count(&shape)? / convolution.outputs)?;
        with_compute_type!(wide, T => {
            let mut out = call.zeroed::<T>(&shape)?;
            convolution.forward(&typed(&x)?, &typed(&filter)?, &mut out);
            Tensor::new(&shape, out)
        })
    };
    layout.restored(call, &converted(call, &result, dtype)?)
}

/// The gradient for a convolution's input, which is how models express a transposed convolution.
pub(crate) fn transposed(call: &Call) -> Result<Tensor> {
    let (mut shape, filter, y) = (call.shape(0)?.to_vec(), &call.inputs[1], &call.inputs[2]);
    let (layout, wide) = (Layout::of(call, y.rank())?, compute_type(y.dtype()));
    require_shapes(filter.rank() == y.rank())?;
    shape = match shape[..] {
        [height, width] if call.op() == Op::Conv2DBackpropInput => vec![y.shape()[0], height, width, filter.shape()[2]],
        _ if shape.len() == y.rank() => layout.reordered(&shape),
        _ => return Err(BAD_SHAPES),
    };
    checked_count(&shape)?;
    let convolution = Convolution::new(call, layout, &shape, filter.shape())?;
    require_shapes(convolution.window.output_shape(convolution.outputs)[..] == layout.reordered(y.shape()))?;
    convolution.reserve(call, y.count() / convolution.outputs)?;
    let (pixels, filter) = (converted(call, &layout.to_channels_last(call, y)?, wide)?, converted(call, filter, wide)?);
    let result = with_compute_type!(wide, T => {
        let mut out = call.zeroed::<T>(&shape)?;
        convolution.backward(&typed(&pixels)?, &typed(&filter)?, &mut out);
        Tensor::new(&shape, out)
    });
    layout.restored(call, &converted(call, &result, y.dtype())?)
}

/// `ExtractImagePatches`.
pub(crate) fn patches(call: &Call) -> Result<Tensor> {
    let (x, layout) = (&call.inputs[0], Layout::ChannelsLast);
    let sizes = super::window::spatial(call.int_list("ksizes")?, layout, 4)?;
    let window = Window::new(call, layout, x.shape(), &sizes, call.strides()?)?;
    let depth = checked_count(&dims(&[&sizes, &x.shape()[3..]]))?;
    let mut out = call.zeros(x.dtype(), &window.output_shape(depth))?;
    for_rows(&mut out.bytes, depth * x.width(), 1, |number, patch| {
        window.read(number, x.data(), x.shape()[3] * x.width(), patch);
    });
    out.finish()
}
