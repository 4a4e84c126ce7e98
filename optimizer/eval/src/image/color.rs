//! Color spaces and adjustments.

use grapline_ir::{Op, Tensor};

use crate::{
    Call,
    error::{BAD_SHAPES, Result, require_shapes},
};

type Pixel = [f64; 3];

/// The hue, as a fraction of a turn, and the smallest and largest channel.
fn hue_and_range([red, green, blue]: Pixel) -> Pixel {
    let (low, high) = (red.min(green).min(blue), red.max(green).max(blue));
    let sixths = match high - low {
        0.0 => 0.0,
        range if high == red => (green - blue) / range,
        range if high == green => (blue - red) / range + 2.0,
        range => (red - green) / range + 4.0,
    };
    [(sixths / 6.0).rem_euclid(1.0), low, high]
}

fn from_hue_and_range([hue, low, high]: Pixel) -> Pixel {
    let distance = |center: f64| (6.0 * hue - center).abs();
    [distance(3.0) - 1.0, 2.0 - distance(2.0), 2.0 - distance(4.0)].map(|it| low + (high - low) * it.clamp(0.0, 1.0))
}

/// `RGBToHSV`, `HSVToRGB`, `AdjustHue` and `AdjustSaturation`.
pub(crate) fn per_pixel(call: &Call) -> Result<Tensor> {
    let (x, op, mut values) = (&call.inputs[0], call.op(), call.floats(0)?);
    require_shapes(
        x.shape().last() == Some(&3) && call.inputs.get(1).is_none_or(|it| it.rank() == 0 && x.rank() >= 3),
    )?;
    let amount = if call.inputs.len() > 1 { call.single_float(1)? } else { 0.0 };
    call.charge(x.count(), 16)?;
    for pixel in values.as_chunks_mut().0 {
        let [hue, low, high] = hue_and_range(*pixel);
        let saturation = if high > 0.0 { (high - low) / high } else { 0.0 };
        *pixel = match op {
            Op::RGBToHSV => [hue, saturation, high],
            Op::HSVToRGB => from_hue_and_range([pixel[0], pixel[2] * (1.0 - pixel[1]), pixel[2]]),
            Op::AdjustHue => from_hue_and_range([(hue + amount).rem_euclid(1.0), low, high]),
            _ => from_hue_and_range([hue, high * (1.0 - (saturation * amount).clamp(0.0, 1.0)), high]),
        };
    }
    call.float_tensor(x.dtype(), x.shape(), values)
}

/// `AdjustContrastv2`, which scales the distance from the mean of each channel of each image.
pub(crate) fn contrast(call: &Call) -> Result<Tensor> {
    let (x, factor, mut values) = (&call.inputs[0], call.single_float(1)?, call.floats(0)?);
    let &[height, width, channels] = x.shape().last_chunk().filter(|_| call.inputs[1].rank() == 0).ok_or(BAD_SHAPES)?;
    for image in values.chunks_mut((height * width * channels).max(1)) {
        for channel in 0..channels {
            let mean = image[channel..].iter().step_by(channels).sum::<f64>() / (height * width) as f64;
            image[channel..].iter_mut().step_by(channels).for_each(|value| *value = (*value - mean) * factor + mean);
        }
    }
    call.float_tensor(x.dtype(), x.shape(), values)
}
