//! Compares results element by element, so that a large one does not set the tolerance for the others.
//!
//! An element that is small because larger terms cancel has the rounding error of those terms. Its neighbours do not
//! tell how large they were, so that is measured, by running the first model with noise.

use grapline_ir::{DType, Tensor, Value};
use grapline_rewrite::Numerics;

use crate::{
    OutputError,
    distance::{Distance, least_difference},
    pair::Pair,
    rounding::{MARGIN, Replay},
    run::{
        numbers::{is_inexact, number_at, number_count},
        print::{element_formatter, tensor_type},
    },
    tolerance::safe_tolerance,
};

/// The noise is this many times weaker than the tolerance, and its effect counts this many times.
const GAIN: f64 = 4.0;

/// An output or a variable of both models.
pub(super) struct Checked<'a> {
    /// Its tensor in the first graph.
    value: Value,
    pub tensors: [&'a Tensor; 2],
    pub distance: Distance,
    pub error: OutputError,
    /// The elements that differ by more than their own magnitude allows.
    suspects: Vec<Suspect>,
}

#[derive(Clone, Copy)]
struct Suspect {
    /// A complex element is two numbers.
    number: usize,
    magnitude: f64,
    /// The part of its error that is not allowed yet.
    excess: f64,
}

impl<'a> Checked<'a> {
    /// Compares by the tensor's largest magnitude only. [`check_elements`] does the rest.
    pub fn new(pair: &Pair, name: &str, value: Value, tensors: [&'a Tensor; 2]) -> Self {
        let distance = Distance::between(tensors[0], tensors[1], pair.options.numerics);
        Self {
            value,
            tensors,
            distance,
            error: pair.error_of(name, value, tensors[0], &distance),
            suspects: Vec::new(),
        }
    }

    /// Whether it would pass if its largest magnitude set the tolerance.
    pub fn fails_only_by_element(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// The differences of more than `allowed`, which is given an element's magnitude.
    fn differences(&self, allowed: impl Fn(f64) -> f64) -> Vec<Suspect> {
        let [a, b] = self.tensors;
        let (least, partner) = (least_difference(a.dtype()), usize::from(a.dtype().is_complex()));
        let suspect = |number: usize| {
            let (was, is) = (number_at(a, number), number_at(b, number));
            let magnitude = was.abs().max(number_at(a, number ^ partner).abs());
            let excess = (was - is).abs() - allowed(magnitude).max(least);
            (excess > 0.0).then_some(Suspect { number, magnitude, excess })
        };
        (0..number_count(a)).filter_map(suspect).collect()
    }

    /// Drops the suspects that moved enough in `noisy`. False if that has another shape.
    fn excuse(suspects: &mut Vec<Suspect>, clean: &Tensor, noisy: &Tensor, factor: f64) -> bool {
        let effect = |it: &Suspect| (number_at(noisy, it.number) - number_at(clean, it.number)).abs();
        let is_usable = noisy.shape() == clean.shape();
        suspects.retain(|it| !is_usable || it.excess > factor * effect(it));
        is_usable
    }

    /// Without a measurement, the terms are taken to be as large as a typical element that differs.
    fn excuse_by_median(&mut self) {
        let mut magnitudes = Vec::from_iter(self.differences(|_| 0.0).iter().map(|it| it.magnitude));
        magnitudes.sort_by(f64::total_cmp);
        let median = magnitudes.get(magnitudes.len().saturating_sub(1) / 2).copied().unwrap_or(0.0);
        self.suspects.retain(|it| it.excess > self.error.relative_tolerance * median.max(it.magnitude));
    }

    /// Describes the difference, as a phrase that follows the tensor's name.
    pub fn difference(&self) -> String {
        let Some(worst) = self.suspects.iter().max_by(|a, b| a.excess.total_cmp(&b.excess)) else {
            return difference(self.tensors, &self.distance, self.error.relative_tolerance);
        };
        let at = worst.number / (1 + usize::from(self.tensors[0].dtype().is_complex()));
        format!("has an element that is off by more than its magnitude allows: {}", element(self.tensors, at))
    }
}

/// Fails the results that have an element which neither its own magnitude nor noise explains. `replay` gives the calls
/// of the first model that produce them.
pub(super) fn check_elements<'r>(pair: &Pair, results: &mut [Checked], replay: impl FnOnce() -> Replay<'r>) {
    for result in results.iter_mut().filter(|it| it.error.passed && it.distance.error > 0.0 && !pair.options.is_lossy) {
        let (relative, absolute) =
            (pair.tolerances.of_element(result.tensors[0].dtype()), result.error.absolute_tolerance);
        result.suspects = result.differences(|magnitude| absolute + relative * magnitude);
    }
    if results.iter().all(|it| it.suspects.is_empty()) {
        return;
    }
    let (replay, mut is_measured) = (replay(), vec![false; results.len()]);
    for noisy in replay.with_noise(pair, |dtype: DType| safe_tolerance(dtype) / GAIN) {
        for ((result, noisy), is_measured) in results.iter_mut().zip(&noisy.outputs).zip(&mut is_measured) {
            let factor = GAIN * pair.tolerances.looseness(result.value, noisy.dtype());
            *is_measured |= Checked::excuse(&mut result.suspects, result.tensors[0], noisy, factor);
        }
        if results.iter().all(|it| it.suspects.is_empty()) {
            return;
        }
    }
    for (result, is_measured) in results.iter_mut().zip(is_measured).filter(|(it, _)| !it.suspects.is_empty()) {
        if !is_measured {
            result.excuse_by_median();
        }
        result.error.passed = result.suspects.is_empty();
    }
}

/// Whether the first model's own results move as much when only the last bits of its tensors change.
pub(super) fn are_ill_conditioned(pair: &Pair, results: &[Checked], replay: &Replay) -> bool {
    let is_plain = |it: &Checked| {
        is_inexact(it.tensors[0].dtype()) && it.distance.error.is_finite() && !it.fails_only_by_element()
    };
    if pair.options.numerics == Numerics::Exact || !results.iter().all(|it| it.error.passed || is_plain(it)) {
        return false;
    }
    let too_far = |it: &Checked| match it.error.passed {
        true => Vec::new(),
        false => it.differences(|_| it.error.relative_tolerance * it.distance.scale),
    };
    let mut suspects = Vec::from_iter(results.iter().map(too_far));
    replay.with_last_bits_perturbed(pair).any(|noisy| {
        for ((suspects, result), noisy) in suspects.iter_mut().zip(results).zip(&noisy.outputs) {
            Checked::excuse(suspects, result.tensors[0], noisy, MARGIN);
        }
        suspects.iter().all(Vec::is_empty)
    })
}

/// Describes a difference past the tolerance `allowed`, as a phrase that follows the tensor's name.
pub(super) fn difference([a, b]: [&Tensor; 2], distance: &Distance, allowed: f64) -> String {
    if (a.dtype(), a.shape()) != (b.dtype(), b.shape()) {
        return format!("was {} and is {}", tensor_type(a), tensor_type(b));
    }
    let (element, error, relative) = (element([a, b], distance.at), distance.error, distance.relative());
    match error.is_finite() && is_inexact(a.dtype()) {
        true => format!(
            "is off by {error:.2e}, which is {relative:.2e} of its largest magnitude, where {allowed:e} is allowed: {element}"
        ),
        false => format!("differs: {element}"),
    }
}

fn element([a, b]: [&Tensor; 2], at: usize) -> String {
    let mut index = vec![0; a.rank()];
    a.shape().iter().zip(&mut index).rev().fold(at, |rest, (size, place)| {
        *place = rest % size;
        rest / size
    });
    format!("at {index:?} it was {} and is {}", element_formatter(a)(at), element_formatter(b)(at))
}
