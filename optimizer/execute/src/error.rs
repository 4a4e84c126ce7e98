//! Why a run failed.

use std::fmt;

use grapline_eval::EvalError;
use grapline_ir::{Node, Tensor, TensorError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The model raised an error, as it would in TensorFlow.
    Raised,
    /// This engine cannot run the node. The model may well be valid.
    Unsupported,
    /// The run exceeded one of its [`Limits`](crate::Limits).
    Limit,
}

/// The fields may hold any text from the model. `Display` quotes names, and escapes what is not printable in them.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunError {
    pub kind: ErrorKind,
    /// The node that failed, which is in a function if there are `callers`.
    pub node: Box<str>,
    pub op: Box<str>,
    /// The nodes whose calls led to it, innermost first. The last is in the top graph.
    pub callers: Vec<String>,
    pub reason: String,
    /// The shapes of the node's inputs, if a stateless kernel refused them.
    pub input_shapes: Box<[Vec<usize>]>,
    /// How far the run got: the number of the step in each graph, from the top graph inward.
    pub progress: Box<[usize]>,
}

pub(crate) type Result<T, E = RunError> = std::result::Result<T, E>;

impl RunError {
    fn new(kind: ErrorKind, reason: String) -> Self {
        let (node, op, callers, input_shapes, progress) = Default::default();
        Self { kind, node, op, callers, reason, input_shapes, progress }
    }

    /// Attributes the error to `node`. If it already has a node, records `node` as a caller.
    pub(crate) fn at(mut self, node: &Node) -> Self {
        if self.node.is_empty() {
            (self.node, self.op) = (node.name().into(), node.op_name().into());
        } else {
            self.callers.push(node.name().to_owned());
        }
        self
    }

    pub(crate) fn in_step(mut self, number: usize) -> Self {
        self.progress = [number].into_iter().chain(self.progress).collect();
        self
    }

    pub(crate) fn with_inputs(self, inputs: &[Tensor]) -> Self {
        Self { input_shapes: inputs.iter().take(8).map(|input| input.shape().to_vec()).collect(), ..self }
    }
}

pub(crate) fn raised(reason: impl Into<String>) -> RunError {
    RunError::new(ErrorKind::Raised, reason.into())
}

pub(crate) fn unsupported(reason: impl Into<String>) -> RunError {
    RunError::new(ErrorKind::Unsupported, reason.into())
}

pub(crate) fn over_limit(reason: impl Into<String>) -> RunError {
    RunError::new(ErrorKind::Limit, reason.into())
}

/// Fails where TensorFlow would raise.
pub(crate) fn require(condition: bool, otherwise: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(raised(otherwise)) }
}

impl From<EvalError> for RunError {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Invalid(reason) => raised(reason),
            EvalError::TooLarge => over_limit("it needs too much memory or work"),
            EvalError::Unsupported(_) | EvalError::Undefined(_) => unsupported(error.to_string()),
        }
    }
}

impl From<TensorError> for RunError {
    fn from(error: TensorError) -> Self {
        EvalError::from(error).into()
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the node {:?}", self.node)?;
        if !self.op.is_empty() {
            write!(f, " ({})", self.op.escape_debug())?;
        }
        if let Some(caller) = self.callers.last() {
            write!(f, ", in a call from {caller:?},")?;
        }
        let outcome = match self.kind {
            ErrorKind::Raised => "fails",
            ErrorKind::Unsupported => "cannot be run by the built-in engine",
            ErrorKind::Limit => "was stopped",
        };
        write!(f, " {outcome}: {}", self.reason)
    }
}

impl std::error::Error for RunError {}
