//! Mel-frequency cepstral coefficients.

use std::f64::consts::PI;

use grapline_ir::Tensor;

use crate::{
    Call, EvalError,
    buffer::typed,
    call::size,
    error::{BAD_SHAPES, Result, require},
};

/// A lower bound on the energy, so that the logarithm of silence is finite.
const FLOOR: f64 = 1e-12;

fn mel(hertz: f64) -> f64 {
    1127.0 * (hertz / 700.0).ln_1p()
}

pub(crate) fn mfcc(call: &Call) -> Result<Tensor> {
    let &[channels, frames, bins] = call.inputs[0].shape() else { return Err(BAD_SHAPES) };
    let (bands, count) = (size(call.int("filterbank_channel_count")?)?, size(call.int("dct_coefficient_count")?)?);
    let (low, high) =
        (f64::from(call.float("lower_frequency_limit")?), f64::from(call.float("upper_frequency_limit")?));
    let rate = call.scalar(1)? as f64;
    require(
        rate > 0.0 && bins >= 2 && 0.0 <= low && low < high && (1..=bands).contains(&count),
        "an attr or the sample rate is out of range",
    )?;
    let per_bin = 0.5 * rate / (bins - 1) as f64;
    let used = (1.5 + low / per_bin) as usize..=(high / per_bin) as usize;
    if *used.end() >= bins {
        return Err(EvalError::Undefined("upper_frequency_limit is above the Nyquist frequency"));
    }
    let (mut out, mut cosines) =
        (call.zeroed::<f32>(&[channels, frames, count])?, call.zeroed::<f64>(&[count, bands])?);
    call.charge(out.len(), bands)?;
    for (at, cosine) in cosines.iter_mut().enumerate() {
        let angle = PI / bands as f64 * (at / bands) as f64 * ((at % bands) as f64 + 0.5);
        *cosine = (2.0 / bands as f64).sqrt() * angle.cos();
    }
    // The triangular filters peak at evenly spaced mels, and each bin is split between its two neighbouring filters.
    let spacing = (mel(high) - mel(low)) / (bands + 1) as f64;
    let positions: Vec<_> = used.map(|bin| (bin, (mel(bin as f64 * per_bin) - mel(low)) / spacing)).collect();
    for (powers, out) in typed::<f32>(&call.inputs[0])?.chunks(bins).zip(out.chunks_mut(count)) {
        let mut energies = vec![0.0; bands + 2];
        for &(bin, position) in &positions {
            let (below, magnitude) = ((position as usize).min(bands), f64::from(powers[bin]).sqrt());
            energies[below] += magnitude * (below as f64 + 1.0 - position);
            energies[below + 1] += magnitude * (position - below as f64);
        }
        let logs: Vec<_> = energies[1..=bands].iter().map(|&it| if it < FLOOR { FLOOR } else { it }.ln()).collect();
        for (coefficient, cosines) in out.iter_mut().zip(cosines.chunks(bands)) {
            *coefficient = cosines.iter().zip(&logs).map(|(cosine, log)| cosine * log).sum::<f64>() as f32;
        }
    }
    Ok(Tensor::new(&[channels, frames, count], out))
}
