//! How much two tensors differ.

use std::ops::Range;

use grapline_ir::{Constant, DType, Tensor};
use grapline_model::display;
use grapline_support::human::{self, number};

/// Elements are widened this many at a time, so that a large tensor is never copied.
const CHUNK: usize = 1 << 14;

/// `None` if they hold the same values, however each is encoded.
pub(super) fn difference(sides: [&Constant; 2]) -> Option<String> {
    let [a, b] = sides;
    if a == b {
        return None;
    }
    let distance = (a.shape() == b.shape()).then(|| Distance::between(sides)).flatten();
    let [old, new] = sides.map(display::tensor_type);
    if old != new {
        let retyped = format!("{} -> {}", display::tensor(a), display::tensor(b));
        return Some(distance.map_or(retyped, |distance| format!("{old} -> {new}, {}", distance.describe(a.count()))));
    }
    match (distance, sides.map(display::few_values)) {
        (Some(Distance { differing: 0, .. }), _) => None,
        (distance, [Some(old), Some(new)]) if old != new => {
            let gap = distance.filter(|it| it.largest_gap > 0.0).map(|it| number(it.largest_gap));
            Some(format!("{old} -> {new}{}", gap.map(|gap| format!(", by at most {gap}")).unwrap_or_default()))
        }
        (Some(distance), _) => Some(format!("{old}, {}", distance.describe(a.count()))),
        (None, _) => Some(format!("{old}, its data differs")),
    }
}

#[derive(Default)]
struct Distance {
    differing: u64,
    /// Between finite values.
    largest_gap: f64,
    /// Among the first tensor's finite values.
    largest_magnitude: f64,
    /// Differing values that are NaN or infinite on a side.
    not_finite: u64,
}

impl Distance {
    /// Of tensors of one shape. `None` if their elements cannot be compared.
    fn between(sides: [&Constant; 2]) -> Option<Self> {
        let stored = [sides[0].leading_values().ok()?, sides[1].leading_values().ok()?];
        let (stored_count, count) = (stored[0].count().max(stored[1].count()), sides[0].count());
        let mut distance = Self::default();
        for start in (0..stored_count).step_by(CHUNK) {
            distance.add(&stored, start..stored_count.min(start + CHUNK), 1)?;
        }
        if count > stored_count {
            distance.add(&stored, stored_count..stored_count + 1, (count - stored_count) as u64)?;
        }
        Some(distance)
    }

    /// Accumulates the elements in `range`, each counted `times` times.
    fn add(&mut self, stored: &[Tensor; 2], range: Range<usize>, times: u64) -> Option<()> {
        let [a, b] = [part(&stored[0], range.clone())?, part(&stored[1], range.clone())?];
        if let (Some(a), Some(b)) = (a.to_ints(), b.to_ints()) {
            for (a, b) in a.into_iter().zip(b) {
                self.differing += times * u64::from(a != b);
                self.widen(a as f64, a.abs_diff(b) as f64);
            }
        } else if let (Some(x), Some(y), true) =
            (floats(&a), floats(&b), a.dtype().is_complex() == b.dtype().is_complex())
        {
            let parts = x.len() / range.len();
            x.chunks(parts).zip(y.chunks(parts)).for_each(|(x, y)| self.add_float(x, y, times));
        } else if let (Some(a), Some(b)) = (a.strings(), b.strings()) {
            self.differing += times * a.iter().zip(b).filter(|(a, b)| a != b).count() as u64;
        } else {
            let size = a.dtype().size().filter(|_| a.dtype() == b.dtype())?;
            let pairs = a.bytes()?.chunks(size).zip(b.bytes()?.chunks(size));
            self.differing += times * pairs.filter(|(a, b)| a != b).count() as u64;
        }
        Some(())
    }

    /// Accumulates one real or complex element. All NaNs are equal, and 0.0 differs from -0.0.
    fn add_float(&mut self, a: &[f64], b: &[f64], times: u64) {
        let (mut differs, mut is_finite) = (false, true);
        for (&a, &b) in a.iter().zip(b) {
            differs |= a.to_bits() != b.to_bits() && !(a.is_nan() && b.is_nan());
            match a.is_finite() && b.is_finite() {
                true => self.widen(a, (a - b).abs()),
                false => is_finite = false,
            }
        }
        self.differing += times * u64::from(differs);
        self.not_finite += times * u64::from(differs && !is_finite);
    }

    fn widen(&mut self, value: f64, gap: f64) {
        self.largest_gap = self.largest_gap.max(gap);
        self.largest_magnitude = self.largest_magnitude.max(value.abs());
    }

    fn describe(&self, count: usize) -> String {
        let verb = if self.differing == 1 { "differs" } else { "differ" };
        let mut text = format!("{} of {} {verb}", human::count(self.differing), human::counted(count as u64, "value"));
        if self.largest_gap > 0.0 {
            let (gap, magnitude) = (number(self.largest_gap), number(self.largest_magnitude));
            text += &format!(", by at most {gap} (the largest was {magnitude})");
        }
        if self.not_finite > 0 {
            text += &format!(", {} with NaN or infinity", human::count(self.not_finite));
        }
        text
    }
}

/// A range of a stored vector, whose last element repeats indefinitely.
fn part(vector: &Tensor, range: Range<usize>) -> Option<Tensor> {
    let (shape, last) = ([range.len()], vector.count().checked_sub(1)?);
    if let Some(strings) = vector.strings() {
        return Tensor::from_strings(&shape, range.map(|index| strings[index.min(last)].clone()).collect()).ok();
    }
    let (bytes, size) = (vector.bytes()?, vector.dtype().size()?);
    let bytes = match range.end <= vector.count() {
        true => bytes.slice(range.start * size..range.end * size),
        false => range.flat_map(|index| &bytes[index.min(last) * size..][..size]).copied().collect(),
    };
    Tensor::from_bytes(vector.dtype(), &shape, bytes).ok()
}

/// A complex element gives two.
fn floats(tensor: &Tensor) -> Option<Vec<f64>> {
    match tensor.dtype() {
        DType::Complex64 => Some(tensor.words::<f32>()?.iter().map(|&part| part.into()).collect()),
        DType::Complex128 => Some(tensor.words::<f64>()?.into_owned()),
        _ => tensor.to_floats(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(a: impl Into<Constant>, b: impl Into<Constant>) -> Option<String> {
        difference([&a.into(), &b.into()])
    }

    #[test]
    fn repeated_values_are_counted_without_being_expanded() {
        let filled = |value: f32| Constant::filled(&[1 << 20, 1 << 20], &Tensor::scalar(value)).unwrap();
        assert_eq!(
            between(filled(2.0), filled(2.5)).unwrap(),
            "float32[1048576,1048576], 1,099,511,627,776 of 1,099,511,627,776 values differ, \
             by at most 0.5 (the largest was 2)"
        );
        let mut values = vec![7; CHUNK + 2];
        values[CHUNK + 1] = 4;
        assert_eq!(
            between(Constant::filled(&[CHUNK + 2], &Tensor::scalar(7)).unwrap(), Tensor::vector(values)).unwrap(),
            "int32[16386], 1 of 16,386 values differs, by at most 3 (the largest was 7)"
        );
    }

    #[test]
    fn the_sign_of_a_zero_counts_and_the_bits_of_a_nan_do_not() {
        assert_eq!(between(Tensor::scalar(f32::NAN), Tensor::scalar(-f32::NAN)), None);
        assert_eq!(between(Tensor::scalar(0.0f32), Tensor::scalar(-0.0f32)).unwrap(), "0.0 -> -0.0");
        assert_eq!(
            between(Tensor::vector(vec![1.0f32; 5]), Tensor::vector(vec![1.0, 1.0, 1.0, 1.0, f32::NAN])).unwrap(),
            "float32[5], 1 of 5 values differs, 1 with NaN or infinity"
        );
    }

    #[test]
    fn wide_integers_and_other_dtypes_are_compared_exactly() {
        assert!(between(Tensor::scalar(i64::MAX), Tensor::scalar(i64::MAX - 1)).unwrap().ends_with("by at most 1"));
        assert_eq!(
            between(Tensor::vector(vec![0.1f64, 1.0]), Tensor::vector(vec![0.1f32, 1.0])).unwrap(),
            "float64[2] -> float32[2], 1 of 2 values differs, by at most 1.49e-9 (the largest was 1)"
        );
    }
}
