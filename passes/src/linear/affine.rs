//! A scale and a shift for each channel, computed in double precision so that they are rounded once.

use crate::prelude::*;

/// With scales and weights up to this, only data near the end of its own range can overflow.
pub(super) const MAX_FACTOR: f64 = (1u64 << 32) as f64;
/// A larger shift rounds away digits, which is just what `(x + big) - big` is written for.
const MAX_JOINED_SHIFT: f64 = 4096.0;

/// `x * scale + shift`. Each list has a number for each channel, or one for all.
pub(super) struct Affine {
    pub scale: Vec<f64>,
    pub shift: Vec<f64>,
}

impl Affine {
    pub fn scaling(scale: Vec<f64>) -> Self {
        Self { scale, shift: vec![0.0] }
    }

    pub fn shifting(shift: Vec<f64>) -> Self {
        Self { scale: vec![1.0], shift }
    }

    pub fn normalizing(mean: &[f64], variance: &[f64], epsilon: f64, gamma: &[f64], beta: &[f64]) -> Self {
        let scale = zip_with(gamma, variance, |gamma, variance| gamma / (variance + epsilon).sqrt());
        let shift = zip_with(beta, &zip_with(mean, &scale, |mean, scale| mean * scale), |beta, mean| beta - mean);
        Self { scale, shift }
    }

    /// The composition of the maps, in order.
    pub fn joining(maps: impl IntoIterator<Item = Self>) -> Result<Self, Miss> {
        let mut all = Self::scaling(vec![1.0]);
        for next in maps {
            let carried = zip_with(&all.shift, &next.scale, |shift, scale| shift * scale);
            let joins_shifts = all.shifts() && next.shifts();
            all.scale = zip_with(&all.scale, &next.scale, |a, b| a * b);
            all.shift = zip_with(&carried, &next.shift, |a, b| a + b);
            ensure(is_within(&all.scale, MAX_FACTOR), "a scale is huge, or not finite")?;
            ensure(is_within(&all.shift, f64::MAX), "a shift is not finite")?;
            let is_moderate = is_within(&carried, MAX_JOINED_SHIFT) && is_within(&next.shift, MAX_JOINED_SHIFT);
            ensure(is_moderate || !joins_shifts, "a shift is so large that it would round another away")?;
        }
        Ok(all)
    }

    pub fn scales(&self) -> bool {
        self.scale.iter().any(|&scale| scale != 1.0)
    }

    pub fn shifts(&self) -> bool {
        self.shift.iter().any(|&shift| shift != 0.0)
    }
}

/// False for a NaN.
pub(super) fn is_within(numbers: &[f64], bound: f64) -> bool {
    numbers.iter().fold(true, |all, number| all & (number.abs() <= bound))
}

/// Repeats `numbers` to one for each of `count` channels.
pub(super) fn per_channel(numbers: &[f64], count: usize) -> Vec<f64> {
    let mut all = numbers.repeat(count.div_ceil(numbers.len().max(1)));
    all.truncate(count);
    all
}

fn zip_with(a: &[f64], b: &[f64], function: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    match (a, b) {
        (&[a], _) => b.iter().map(|&b| function(a, b)).collect(),
        (_, &[b]) => a.iter().map(|&a| function(a, b)).collect(),
        _ => {
            let count = a.len().max(b.len());
            per_channel(a, count).into_iter().zip(per_channel(b, count)).map(|(a, b)| function(a, b)).collect()
        }
    }
}
