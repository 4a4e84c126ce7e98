//! The result of comparing two models.

use serde::Serialize;

/// The result of comparing two models.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verification {
    pub outcome: Outcome,
    /// `built-in`, or `TensorFlow` and its version.
    pub engine: String,
    /// The runs whose results were compared, over all signatures.
    pub runs: u32,
    pub seed: u64,
    /// Each output, and each variable that the runs write.
    pub outputs: Vec<OutputError>,
    /// How many intermediate tensors were compared too.
    pub inner_tensors: usize,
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
    /// The difference may be `absolute_tolerance` plus `relative_tolerance` times that magnitude.
    pub absolute_tolerance: f64,
    pub relative_tolerance: f64,
    pub passed: bool,
}
