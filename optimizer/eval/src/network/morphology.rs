//! `Dilation2D`: a convolution with maximum and sum in the place of sum and product.

use grapline_ir::Tensor;

use super::{Layout, window::Window};
use crate::{
    Call,
    buffer::for_rows,
    error::{BAD_SHAPES, Result, require_shapes},
    number::FloatFormat,
};

pub(crate) fn dilate(call: &Call) -> Result<Tensor> {
    let (x, &[height, width, channels]) = (&call.inputs[0], call.inputs[1].shape()) else { return Err(BAD_SHAPES) };
    require_shapes(x.rank() == 4 && x.shape()[3] == channels)?;
    let window = Window::new(call, Layout::ChannelsLast, x.shape(), &[height, width], call.strides()?)?;
    let (shape, lowest) = (window.output_shape(channels), -FloatFormat::of(x.dtype())?.largest);
    let (mut out, values, filter) = (call.zeroed::<f64>(&shape)?, call.floats(0)?, call.floats(1)?);
    call.charge(out.len(), window.tap_count())?;
    for_rows(&mut out, channels, window.tap_count(), |number, peaks| {
        peaks.fill(lowest);
        window.for_each_tap(number, |tap, pixel| {
            let sums = values[pixel * channels..].iter().zip(&filter[tap * channels..]);
            peaks.iter_mut().zip(sums).for_each(|(peak, (value, weight))| *peak = peak.max(value + weight));
        });
    });
    call.float_tensor(x.dtype(), &shape, out)
}
