//! Interval arithmetic.

use grapline_ir::DType;

const INFINITY: i128 = i128::MAX;

/// The inclusive range of an integer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub low: i128,
    pub high: i128,
}

impl Bounds {
    pub const ANY: Self = Self { low: -INFINITY, high: INFINITY };
    pub const SIZE: Self = Self::between(0, i64::MAX);
    pub const INT32: Self = Self::between(i32::MIN as i64, i32::MAX as i64);
    pub const INT64: Self = Self::between(i64::MIN, i64::MAX);
    pub const BOOL: Self = Self::between(0, 1);

    pub const fn between(low: i64, high: i64) -> Self {
        Self { low: low as i128, high: high as i128 }
    }

    /// `None` for a dtype whose values are not tracked.
    pub fn of_dtype(dtype: DType) -> Option<Self> {
        match dtype {
            DType::I32 => Some(Self::INT32),
            DType::I64 => Some(Self::INT64),
            DType::Bool => Some(Self::BOOL),
            _ => None,
        }
    }

    pub fn is_within(self, outer: Self) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    pub fn intersection(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn plus(self, other: Self) -> Self {
        let sum = |a: i128, b: i128, infinity| match a == infinity || b == infinity {
            true => infinity,
            false => a.saturating_add(b).max(-INFINITY),
        };
        Self { low: sum(self.low, other.low, -INFINITY), high: sum(self.high, other.high, INFINITY) }
    }

    pub fn negated(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }

    pub fn times(self, other: Self) -> Self {
        let corners = [(self.low, other.low), (self.low, other.high), (self.high, other.low), (self.high, other.high)];
        let [a, b, c, d] = corners.map(|(a, b)| a.saturating_mul(b).max(-INFINITY));
        Self { low: a.min(b).min(c).min(d), high: a.max(b).max(c).max(d) }
    }

    /// Rounds down. The divisor is positive.
    pub fn divided(self, divisor: i64) -> Self {
        let divide = |end: i128| if end.abs() == INFINITY { end } else { end.div_euclid(divisor.into()) };
        let is_saturated = self.low == INFINITY || self.high == -INFINITY;
        if is_saturated { Self::ANY } else { Self { low: divide(self.low), high: divide(self.high) } }
    }
}
