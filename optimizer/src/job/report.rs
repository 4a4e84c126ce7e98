//! A job's progress events and its final report.

use std::fmt;

use crate::{Benchmark, Event, Failure, Model, PrecisionReport, Refusal, Report, Transfer, Verification, Written};

/// Sent to the observer while a [`Job`](crate::Job) runs.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum JobEvent<'a> {
    Started(Phase),
    Pipeline(Event<'a>),
    Warning(&'a str),
    /// A part of a model has come from a bucket, or gone to one.
    Transfer(Transfer<'a>),
}

/// The steps of a job other than its passes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    Reading,
    Freezing,
    Verifying,
    /// Looking for the pass that caused a mismatch.
    Bisecting,
    Writing,
    Benchmarking,
    /// Choosing the layers that compute in fewer bits.
    LoweringPrecision,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Reading => "reading",
            Self::Freezing => "freezing",
            Self::Verifying => "verifying",
            Self::Bisecting => "looking for the cause",
            Self::Writing => "writing",
            Self::LoweringPrecision => "lowering the precision",
            Self::Benchmarking => "measuring in TensorFlow",
        })
    }
}

/// What a [`Job`](crate::Job) did. The fields of steps that it did not reach are `None` or empty.
#[derive(Debug, Default)]
#[non_exhaustive]
#[must_use = "the job may have failed"]
pub struct JobReport {
    /// `None` if the job succeeded. Also set if the model was written but the target does not support it.
    pub failure: Option<Failure>,
    /// Why report files were not written, where that is not the failure itself.
    pub report_errors: Vec<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// The fetches, excluding the signatures' outputs.
    pub outputs: Vec<String>,
    pub pipeline: Option<Report>,
    /// The optimized model.
    pub model: Option<Model>,
    pub precision: Option<PrecisionReport>,
    pub verification: Option<Verification>,
    pub benchmark: Option<Benchmark>,
    /// The nodes of the optimized model that the target does not support.
    pub refusals: Vec<Refusal>,
    /// In a dry run, what would have been written.
    pub written: Option<Written>,
}
