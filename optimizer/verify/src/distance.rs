//! How far apart two tensors are.

use grapline_ir::{DType, Tensor};
use grapline_rewrite::Numerics;

use crate::run::numbers::{storage_dtype, to_numbers};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Distance {
    /// The largest absolute difference. Infinite if dtypes, shapes, strings, NaNs or infinities do not match.
    pub error: f64,
    /// The index of the element with that difference.
    pub at: usize,
    /// The largest finite magnitude in the first tensor.
    pub scale: f64,
    /// The same among the elements that differ, so that a mask of -1e9 does not hide them.
    pub local_scale: f64,
}

impl Distance {
    pub fn between(a: &Tensor, b: &Tensor, numerics: Numerics) -> Self {
        let unlike = |at| Self { error: f64::INFINITY, at, ..Self::default() };
        if (a.dtype(), a.shape()) != (b.dtype(), b.shape()) {
            return unlike(0);
        } else if a == b {
            return Self::default();
        } else if let Some((a, b)) = a.strings().zip(b.strings()) {
            return unlike(a.iter().zip(b).position(|(a, b)| a != b).unwrap_or(0));
        } else if let Some((a, b)) = a.elements::<f32>().zip(b.elements::<f32>()) {
            return Self::of_floats(&a, &b, f32::MIN_POSITIVE.into(), numerics);
        }
        let Some((x, y)) = to_numbers(a).zip(to_numbers(b)) else { return unlike(0) };
        let mut distance = Self::of_floats(&x, &y, least_difference(a.dtype()), numerics);
        distance.at /= x.len() / a.count();
        // Large integers may differ by less than a float can tell.
        if a.dtype().is_integer() { Self { error: distance.error.max(1.0), ..distance } } else { distance }
    }

    fn of_floats<T: Copy + Into<f64>>(a: &[T], b: &[T], least: f64, numerics: Numerics) -> Self {
        let mut distance = Self::default();
        for (at, (&a, &b)) in a.iter().zip(b).enumerate() {
            let (a, b): (f64, f64) = (a.into(), b.into());
            let error = match a.is_finite() {
                true if b.is_finite() => (a - b).abs(),
                false if a == b || a.is_nan() && b.is_nan() || numerics == Numerics::Fast => continue,
                _ => f64::INFINITY,
            };
            if a.is_finite() && a.abs() > distance.scale {
                distance.scale = a.abs();
            }
            if error >= least {
                distance.local_scale = distance.local_scale.max(a.abs().max(b.abs()));
                if error > distance.error {
                    (distance.error, distance.at) = (error, at);
                }
            }
        }
        distance
    }

    pub fn relative(&self) -> f64 {
        if self.error == 0.0 { 0.0 } else { self.error / self.scale }
    }

    /// The error relative to the elements that differ, from 0 to 1.
    pub fn strength(&self) -> f64 {
        if self.error == 0.0 { 0.0 } else { (self.error / self.local_scale).min(1.0) }
    }
}

/// A smaller difference is denormal, and is ignored since some kernels flush those to zero.
pub(super) fn least_difference(dtype: DType) -> f64 {
    if storage_dtype(dtype) == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tolerance::Tolerance;

    fn error(a: &[f32], b: &[f32]) -> f64 {
        Distance::between(&Tensor::vector(a.to_vec()), &Tensor::vector(b.to_vec()), Numerics::Safe).error
    }

    #[test]
    fn nans_and_infinities_must_stand_in_the_same_places() {
        assert_eq!(error(&[f32::NAN, f32::INFINITY, 0.0, 1.0], &[-f32::NAN, f32::INFINITY, -0.0, 1.5]), 0.5);
        for (a, b) in [(f32::NAN, 1.0), (1.0, f32::NAN), (f32::INFINITY, f32::NEG_INFINITY), (f32::MAX, f32::INFINITY)]
        {
            assert_eq!(error(&[a], &[b]), f64::INFINITY);
        }
    }

    #[test]
    fn integers_differ_even_where_floats_cannot_tell() {
        let distance = Distance::between(&Tensor::scalar(i64::MAX), &Tensor::scalar(i64::MAX - 1), Numerics::Fast);
        assert!(!Tolerance::default().allows(&distance));
    }
}
