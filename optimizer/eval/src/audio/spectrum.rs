//! Fourier transforms of real signals. Frames are short and many, so one MatMul transforms them all.

use std::f64::consts::TAU;

use grapline_ir::{DType, Tensor};

use crate::{
    Call,
    buffer::{checked_count, typed},
    call::{dims, size},
    elementwise::{
        cast::converted,
        complex::{part_type, retyped},
    },
    error::{BAD_SHAPES, Result, require, require_shapes},
    linalg::gemm::{self, matrix, matrix_mut, multiply},
};

/// The DFT of each frame of `length` samples, zero-padded to `period`, as pairs of real and imaginary parts.
fn dft(call: &Call, frames: &[f64], length: usize, period: usize) -> Result<Vec<f64>> {
    let (count, parts) = (frames.len() / length, 2 * (period / 2 + 1));
    let (mut waves, mut out) = (call.zeroed::<f64>(&[length, parts])?, call.zeroed::<f64>(&[count, parts])?);
    gemm::charge(call, out.len(), length)?;
    let turns: Vec<_> = (0..period).map(|step| (-TAU * step as f64 / period as f64).sin_cos()).collect();
    for (time, row) in waves.chunks_mut(parts).enumerate() {
        for (frequency, pair) in row.chunks_mut(2).enumerate() {
            (pair[1], pair[0]) = turns[time * frequency % period];
        }
    }
    multiply(matrix(frames, length), matrix(&waves, parts), matrix_mut(&mut out, parts));
    Ok(out)
}

/// `RFFT`.
pub(crate) fn rfft(call: &Call) -> Result<Tensor> {
    let (x, period, dtype) = (&call.inputs[0], size(call.ints_shaped(1, &[1])?[0])?, call.dtype("Tcomplex")?);
    let (&length, outer) = x.shape().split_last().ok_or(BAD_SHAPES)?;
    require_shapes((1..=length).contains(&period) && part_type(dtype) == x.dtype())?;
    let samples = converted(call, x, DType::F64)?;
    let frames: Vec<_> = typed::<f64>(&samples)?.chunks(length).flat_map(|frame| &frame[..period]).copied().collect();
    let parts = converted(call, &Tensor::vector(dft(call, &frames, period, period)?), x.dtype())?;
    retyped(&parts, dtype, &dims(&[outer, &[period / 2 + 1]]))
}

/// `AudioSpectrogram`, with a periodic Hann window.
pub(crate) fn spectrogram(call: &Call) -> Result<Tensor> {
    let (length, stride) = (size(call.int("window_size")?)?, size(call.int("stride")?)?);
    require(length >= 2 && stride >= 1, "the window or the stride is too short")?;
    let (&[samples, channels], x) = (call.inputs[0].shape(), typed::<f32>(&call.inputs[0])?) else {
        return Err(BAD_SHAPES);
    };
    let count = samples.checked_sub(length).map_or(0, |spare| spare / stride + 1);
    let period = checked_count(&[length])?.next_power_of_two();
    let (mut frames, mut window) = (call.zeroed::<f64>(&[channels, count, length])?, call.zeroed::<f64>(&[length])?);
    (0..)
        .zip(&mut window)
        .for_each(|(at, weight): (u32, _)| *weight = 0.5 - 0.5 * (TAU * f64::from(at) / length as f64).cos());
    for (number, frame) in frames.chunks_mut(length).enumerate() {
        let samples = x[number % count * stride * channels + number / count..].iter().step_by(channels);
        frame
            .iter_mut()
            .zip(samples.zip(&window))
            .for_each(|(value, (&sample, weight))| *value = f64::from(sample) * weight);
    }
    let (parts, is_squared) = (dft(call, &frames, length, period)?, call.flag("magnitude_squared")?);
    let powers = parts.chunks(2).map(|pair| (pair[0] * pair[0] + pair[1] * pair[1]) as f32);
    Ok(Tensor::new(
        &[channels, count, period / 2 + 1],
        powers.map(|it| if is_squared { it } else { it.sqrt() }).collect(),
    ))
}
