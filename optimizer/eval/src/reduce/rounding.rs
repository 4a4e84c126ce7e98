//! How far a float sum may be from TensorFlow's, which adds in an order of its own.

use crate::{
    error::{Result, decline_if},
    number::Format,
};

/// What is known of the finite terms of some sums.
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

    /// What holds of the sums of both.
    pub fn or(self, other: Self) -> Self {
        Self { magnitude: self.magnitude.max(other.magnitude), quantum: self.quantum.min(other.quantum) }
    }

    /// Declines unless TensorFlow's sums, made by chains of `depth` additions, are sure to be near
    /// ours. Nearness is measured against `scale`, the largest finite one of them.
    pub fn check(self, format: &Format, depth: usize, scale: f64) -> Result<()> {
        let unit = format.epsilon / 2.0;
        let is_exact = self.magnitude * unit <= self.quantum && self.quantum >= format.smallest;
        let depth = depth as f64;
        // Random errors grow with the root of the depth, and those of equal terms with the depth itself.
        let error = unit * self.magnitude * (1.0 + depth.sqrt() / 4.0) + depth * (unit * scale / 8.0 + format.smallest);
        let slack = if is_exact { 0.0 } else { 2.0 * error };
        decline_if(self.magnitude + slack > format.largest, "a partial sum may overflow")?;
        decline_if(!is_exact && error > tolerance(format) * scale, "a sum hangs on the order of its terms")
    }
}

/// The relative error that is put up with.
pub(crate) fn tolerance(format: &Format) -> f64 {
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
