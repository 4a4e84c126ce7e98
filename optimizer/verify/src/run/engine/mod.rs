//! One interface to the two engines that can run a graph: the built-in interpreter and TensorFlow.

mod built_in;
pub mod protocol;
mod tensorflow;

use std::fmt;

use grapline_execute::Observer;
use grapline_ir::{Program, Tensor, Value};

use self::protocol::Settings;
use super::{RunError, RunOptions};
use crate::run::startup::{Restored, Startup, Step};

pub(crate) use self::{built_in::BuiltIn, tensorflow::TensorFlow};

pub(crate) struct Engine {
    /// If there is one, it computes the results that count.
    tensorflow: Option<TensorFlow>,
    /// Only this one can be observed, so it measures coverage and rounding for TensorFlow too.
    pub built_in: BuiltIn,
    pub restored: Restored,
}

/// A loaded graph, whose variables and tables last from run to run.
pub(crate) trait Session {
    /// `watched` are intermediate tensors to return too. They cause no extra computation.
    fn run(&mut self, step: &Step, fetches: &[Value], watched: &[Value]) -> Result<Computed, RunFailure> {
        self.run_probed(step, fetches, watched, Probe { observer: &mut (), max_work: None })
    }

    fn run_probed(
        &mut self,
        step: &Step,
        fetches: &[Value],
        watched: &[Value],
        probe: Probe,
    ) -> Result<Computed, RunFailure>;
}

/// What only the built-in engine can do in a run. TensorFlow ignores it.
pub(crate) struct Probe<'a> {
    pub observer: &'a mut dyn Observer,
    /// A lower limit than usual.
    pub max_work: Option<u64>,
}

pub(crate) struct Computed {
    pub outputs: Vec<Tensor>,
    /// `None` for one that was not computed, or that there was no room for.
    pub watched: Vec<Option<Tensor>>,
}

/// Why a run gave no result.
#[derive(Debug, Clone)]
pub(crate) enum RunFailure {
    /// The model raised an error, which other inputs may avoid.
    Raised(RaisedError),
    Unsupported {
        ops: Vec<String>,
        message: String,
    },
    /// The run takes more memory or work than the engine allows.
    TooLarge(String),
    /// The engine crashed or hung.
    Failed(String),
}

#[derive(Debug, Clone)]
pub(crate) struct RaisedError {
    pub node: Option<String>,
    pub op: Option<String>,
    /// The node in the top graph: the failing node itself, or the call that led to it.
    pub top: Option<String>,
    pub message: String,
    pub cause: Cause,
    /// How far the run got, to be compared with other runs. Only the built-in engine tells.
    pub progress: Box<[usize]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// An op whose job is to fail on bad values, such as `Assert`.
    FailedCheck,
    /// A variable or a table was used before it was initialized.
    Uninitialized,
    Other,
}

impl Engine {
    /// Invalid options are the outer error. An engine that crashes as it starts is the inner one.
    pub fn start(options: &RunOptions, settings: Settings) -> Result<Result<Self, RunFailure>, RunError> {
        let hosting = options.hosting.as_ref().and_then(|it| Some((it, it.tensorflow.as_ref()?)));
        let start = |(hosting, folder): (_, &std::path::PathBuf)| {
            TensorFlow::start(folder, &options.plugins, hosting, settings)
        };
        let tensorflow = hosting.map(start).transpose()?.transpose();
        Ok(tensorflow.map(|tensorflow| Self { tensorflow, ..Self::built_in() }))
    }

    pub fn built_in() -> Self {
        Self { tensorflow: None, built_in: BuiltIn::default(), restored: Restored::default() }
    }

    pub fn is_tensorflow(&self) -> bool {
        self.tensorflow.is_some()
    }

    pub fn name(&self) -> String {
        self.tensorflow.as_ref().map_or_else(|| "built-in".to_owned(), |it| format!("TensorFlow {}", it.version))
    }

    pub fn open<'a>(&'a self, program: &'a Program, startup: &'a Startup) -> Result<Box<dyn Session + 'a>, RunFailure> {
        match &self.tensorflow {
            Some(tensorflow) => startup.apply(Box::new(tensorflow.open(program)?)),
            None => self.built_in.open(program, startup),
        }
    }
}

impl RunFailure {
    /// Whether other inputs may do better.
    pub fn depends_on_inputs(&self) -> bool {
        matches!(self, Self::Raised(_) | Self::TooLarge(_))
    }

    /// For a failure while loading. No input affects that, so there is no point in trying others.
    pub fn at_start(self) -> Self {
        match self {
            Self::Raised(_) => Self::Unsupported { ops: self.ops(), message: format!("as it is loaded, {self}") },
            other => other,
        }
    }

    /// Appends the fix to an error that the model raised.
    pub fn with_advice(mut self, has_generated_inputs: bool) -> Self {
        if let Self::Raised(RaisedError { message, cause, .. }) = &mut self {
            message.truncate(message.trim_end_matches('.').len());
            message.push_str(match (cause, has_generated_inputs) {
                (Cause::Uninitialized, _) => "; initialize it with --checkpoint or --init",
                (_, true) => "; no inputs were found on which it runs, so give some with --inputs",
                _ => "",
            });
        }
        self
    }

    pub fn ops(&self) -> Vec<String> {
        match self {
            Self::Raised(raise) => raise.op.iter().cloned().collect(),
            Self::Unsupported { ops, .. } => ops.clone(),
            Self::TooLarge(_) | Self::Failed(_) => Vec::new(),
        }
    }
}

impl fmt::Display for RunFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Raised(raise) => raise.fmt(f),
            Self::Unsupported { message, .. } | Self::TooLarge(message) | Self::Failed(message) => f.write_str(message),
        }
    }
}

impl fmt::Display for RaisedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Some(node) => write!(f, "the {} {node:?} fails: {}", self.op.as_deref().unwrap_or("node"), self.message),
            None => f.write_str(&self.message),
        }
    }
}
