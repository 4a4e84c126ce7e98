//! `AudioSpectrogram`.

use std::f64::consts::TAU;

use grapline_ir::Tensor;
use num_complex::Complex64;
use rustfft::FftDirection;

use super::fourier::transform;
use crate::{
    Call,
    buffer::{checked_count, typed},
    call::size,
    error::{BAD_SHAPES, Result, require},
};

/// Each frame is weighted with a periodic Hann window, and zero-padded to a power of two.
pub(crate) fn spectrogram(call: &Call) -> Result<Tensor> {
    let (length, stride) = (size(call.int("window_size")?)?, size(call.int("stride")?)?);
    require(length >= 2 && stride >= 1, "the window or the stride is too short")?;
    let (&[samples, channels], x) = (call.inputs[0].shape(), typed::<f32>(&call.inputs[0])?) else {
        return Err(BAD_SHAPES);
    };
    let count = samples.checked_sub(length).map_or(0, |spare| spare / stride + 1);
    let period = checked_count(&[length])?.next_power_of_two();
    let (shape, bins) = ([channels, count, period], period / 2 + 1);
    let (mut frames, mut window) = (call.zeroed::<Complex64>(&shape)?, call.zeroed::<f64>(&[length])?);
    for (at, weight) in window.iter_mut().enumerate() {
        *weight = 0.5 - 0.5 * (TAU * at as f64 / length as f64).cos();
    }
    for (number, frame) in frames.chunks_mut(period).enumerate() {
        let samples = x[number % count * stride * channels + number / count..].iter().step_by(channels);
        for (value, (&sample, weight)) in frame.iter_mut().zip(samples.zip(&window)) {
            value.re = f64::from(sample) * weight;
        }
    }
    if !frames.is_empty() {
        transform(call, &mut frames, &shape, 2, FftDirection::Forward)?;
    }
    let is_squared = call.flag("magnitude_squared")?;
    let powers = frames.chunks(period).flat_map(|frame| &frame[..bins]).map(|value| value.norm_sqr() as f32);
    Ok(Tensor::new(&[channels, count, bins], powers.map(|it| if is_squared { it } else { it.sqrt() }).collect()))
}
