//! The result of comparing two models.

use serde::Serialize;

use crate::{Coverage, verdict::Verdict};

/// The result of comparing two models.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verification {
    pub outcome: Outcome,
    /// `built-in`, or `TensorFlow` and its version.
    pub engine: String,
    /// The runs on given or random inputs whose results were compared, over all signatures.
    pub runs: u32,
    /// The further runs, on inputs that were steered by coverage or hold edge values.
    pub steered_runs: u32,
    pub coverage: Coverage,
    pub seed: u64,
    /// Each output, and each variable that the runs write.
    pub outputs: Vec<OutputError>,
    /// How many intermediate tensors were compared too.
    pub inner_tensors: usize,
    /// How many gradients were compared, which takes TensorFlow.
    pub gradients: usize,
    /// Why it did not pass, as a sentence without its full stop.
    pub problem: Option<String>,
    /// The first node at which the two graphs diverge.
    pub first_difference: Option<String>,
    /// The pass or plugin after which they first diverge.
    pub culprit: Option<String>,
    /// The ops that cannot be run, or that made the outputs NaN.
    pub blamed_ops: Vec<String>,
    /// What was skipped or guessed, one line each.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    Passed,
    /// The interfaces or the results differ.
    Mismatch,
    /// The models could not be run, or gave nothing to compare.
    #[default]
    Inconclusive,
}

/// The worst error of one output, over all runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OutputError {
    /// A tensor's name, or its key in the signature.
    pub name: String,
    pub signature: Option<String>,
    pub dtype: String,
    /// The largest difference of two elements. Infinite, so `null` in JSON, if they differ in another way.
    pub absolute_error: f64,
    /// The absolute error, as a fraction of the tensor's largest magnitude.
    pub relative_error: f64,
    /// No difference may exceed `absolute_tolerance` plus `relative_tolerance` times that magnitude. An element that is
    /// computed from smaller terms is held to those.
    pub absolute_tolerance: f64,
    pub relative_tolerance: f64,
    pub passed: bool,
}

impl Verification {
    /// Adds the results of one entry point.
    pub(crate) fn absorb(&mut self, summary: Self) {
        (self.runs, self.inner_tensors) = (self.runs + summary.runs, self.inner_tensors + summary.inner_tensors);
        self.steered_runs += summary.steered_runs;
        self.coverage.merge(summary.coverage);
        self.outputs.extend(summary.outputs);
        summary.notes.into_iter().for_each(|note| self.note(note));
    }

    pub(crate) fn note(&mut self, note: String) {
        self.notes.extend(Some(note).filter(|it| !self.notes.contains(it)));
    }

    /// Keeps the first problem, except that a mismatch replaces an inconclusive outcome.
    pub(crate) fn conclude(&mut self, verdict: Result<(), Verdict>) {
        let is_new = |it: &Verdict| self.outcome == Outcome::Passed || it.outcome == Outcome::Mismatch;
        if let Some(verdict) = verdict.err().filter(is_new) {
            *self = std::mem::take(self).with(verdict);
        }
    }

    pub(crate) fn with(self, Verdict { outcome, problem, node, ops }: Verdict) -> Self {
        Self { outcome, problem: Some(problem), first_difference: node, blamed_ops: ops, ..self }
    }
}
