//! Bounds how far a float sum may be from TensorFlow's, which adds in an unspecified order.

use crate::{
    error::{Result, decline_if},
    number::FloatFormat,
};

/// Bounds on the finite terms of one or more sums.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    /// No partial sum is larger, in any order.
    pub magnitude: f64,
    /// A power of two that divides every term.
    pub quantum: f64,
}

impl Terms {
    pub const NONE: Self = Self { magnitude: 0.0, quantum: f64::INFINITY };

    #[inline]
    pub fn take(&mut self, term: f64) {
        if term.is_finite() && term != 0.0 {
            self.magnitude += term.abs();
            self.quantum = self.quantum.min(lowest_bit(term.abs()));
        }
    }

    /// Bounds that cover both.
    pub fn or(self, other: Self) -> Self {
        Self { magnitude: self.magnitude.max(other.magnitude), quantum: self.quantum.min(other.quantum) }
    }

    /// Declines unless TensorFlow's sums, computed by chains of `depth` additions, are certain to be close to ours. The
    /// error is relative to `scale`, the largest finite sum.
    pub fn check(self, format: &FloatFormat, depth: usize, scale: f64) -> Result<()> {
        let unit = format.epsilon / 2.0;
        let is_exact = self.magnitude * unit <= self.quantum && self.quantum >= format.smallest;
        let depth = depth as f64;
        // Random errors grow with the square root of the depth, and those of equal terms grow linearly.
        let error = unit * self.magnitude * (1.0 + depth.sqrt() / 4.0) + depth * (unit * scale / 8.0 + format.smallest);
        let slack = if is_exact { 0.0 } else { 2.0 * error };
        decline_if(self.magnitude + slack > format.largest, "a partial sum may overflow")?;
        decline_if(!is_exact && error > tolerance(format) * scale, "a sum depends on the order of its terms")
    }
}

/// The largest acceptable relative error.
pub(crate) fn tolerance(format: &FloatFormat) -> f64 {
    format.epsilon * if format.is_16_bit() { 4.0 } else { 512.0 }
}

/// The largest finite magnitude.
pub(crate) fn scale(values: impl Iterator<Item = f64>) -> f64 {
    values.map(f64::abs).filter(|value| value.is_finite()).fold(0.0, f64::max)
}

/// The value of the lowest bit that is set in a positive number.
#[inline]
pub(crate) fn lowest_bit(value: f64) -> f64 {
    let bits = value.to_bits();
    if bits << 12 == 0 { value } else { value - f64::from_bits(bits & (bits - 1)) }
}
