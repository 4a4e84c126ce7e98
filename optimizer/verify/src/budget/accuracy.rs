//! Measures outputs against those in `float32`.

use grapline_ir::Tensor;

use super::Accuracy;
use crate::run::numbers::{is_inexact, to_numbers};

/// An unchanged value from this magnitude on is taken for a mask, and does not set the scale.
const MASK: f64 = 1e4;

/// Sums over all the runs, for one output.
#[derive(Default)]
pub(super) struct Tally {
    difference: f64,
    magnitude: f64,
    /// Of a dtype that is not a float: those that differ, and all.
    elements: [usize; 2],
    rows: usize,
    cosines: f64,
    agreeing_rows: usize,
}

impl Tally {
    pub fn add(&mut self, want: &Tensor, got: &Tensor) {
        if (want.dtype(), want.shape()) != (got.dtype(), got.shape()) {
            // A detector may find one box more.
            self.elements = self.elements.map(|count| count + want.count().max(1));
        } else if let Some((a, b)) = want.strings().zip(got.strings()) {
            self.add_exact(a, b);
        } else if let Some((a, b)) = to_numbers(want).zip(to_numbers(got)) {
            match is_inexact(want.dtype()) {
                true => self.add_floats(&a, &b, want.shape().last().copied().unwrap_or(1)),
                false => self.add_exact(&a, &b),
            }
        }
    }

    fn add_exact<T: PartialEq>(&mut self, want: &[T], got: &[T]) {
        self.elements[0] += want.iter().zip(got).filter(|(a, b)| a != b).count();
        self.elements[1] += want.len();
    }

    fn add_floats(&mut self, want: &[f64], got: &[f64], width: usize) {
        let is_mask = |a: f64, b: f64| a == b && a.abs() >= MASK || a.is_nan() && b.is_nan();
        self.elements[1] += want.len();
        for (want, got) in want.chunks(width.max(1)).zip(got.chunks(width.max(1))) {
            let mut products = [0.0; 3];
            for (&a, &b) in want.iter().zip(got).filter(|&(&a, &b)| !is_mask(a, b)) {
                self.difference = self.difference.max(if (a - b).is_nan() { f64::INFINITY } else { (a - b).abs() });
                self.magnitude = self.magnitude.max(if a.is_finite() { a.abs() } else { 0.0 });
                products = [products[0] + a * b, products[1] + a * a, products[2] + b * b];
            }
            let cosine = products[0] / (products[1] * products[2]).sqrt();
            if width > 1 && cosine.is_finite() {
                let top = |row: &[f64]| (0..row.len()).max_by(|&a, &b| row[a].total_cmp(&row[b]));
                (self.rows, self.cosines) = (self.rows + 1, self.cosines + cosine);
                self.agreeing_rows += usize::from(top(want) == top(got));
            }
        }
    }

    pub fn accuracy(&self, output: &str) -> Accuracy {
        let of_floats = if self.difference == 0.0 { 0.0 } else { self.difference / self.magnitude };
        let per_row = |sum: f64| (self.rows > 0).then(|| sum / self.rows as f64);
        Accuracy {
            error: of_floats.max(self.elements[0] as f64 / self.elements[1].max(1) as f64),
            output: output.to_owned(),
            cosine: per_row(self.cosines),
            top_class_agreement: per_row(self.agreeing_rows as f64),
        }
    }
}

impl Accuracy {
    /// The worse of each figure.
    pub(super) fn worst(self, other: Self) -> Self {
        let least = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(f64::min);
        Self {
            cosine: least(self.cosine, other.cosine),
            top_class_agreement: least(self.top_class_agreement, other.top_class_agreement),
            ..if other.error > self.error { other } else { self }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accuracy(want: Tensor, got: Tensor) -> Accuracy {
        let mut tally = Tally::default();
        tally.add(&want, &got);
        tally.accuracy("y")
    }

    #[test]
    fn a_mask_hides_no_error() {
        let found = accuracy(Tensor::vector(vec![3f32, 4.0, -1e9]), Tensor::vector(vec![4f32, 3.0, -1e9]));
        assert_eq!((found.error, found.cosine, found.top_class_agreement), (0.25, Some(0.96), Some(0.0)));
    }

    #[test]
    fn a_new_nan_is_an_infinite_error_and_labels_count_by_their_share() {
        assert_eq!(accuracy(Tensor::vector(vec![1f32, 2.0]), Tensor::vector(vec![1.0, f32::NAN])).error, f64::INFINITY);
        assert_eq!(accuracy(Tensor::vector(vec![1, 2, 3, 4]), Tensor::vector(vec![1, 2, 3, 900])).error, 0.25);
        assert_eq!(accuracy(Tensor::vector(vec![1f32]), Tensor::vector(vec![1f32, 1.0])).error, 1.0);
    }
}
