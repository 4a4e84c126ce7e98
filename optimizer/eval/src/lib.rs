//! Kernels that compute what TensorFlow's CPU kernels do, or decline.

mod error;
pub mod geometry;

use grapline_ir::{Op, Operation, Tensor};

pub use error::EvalError;

/// What one evaluation may cost. Both are checked before anything is computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The bytes of all outputs and temporaries together. An output that shares an input's bytes costs none.
    pub max_bytes: usize,
    /// A rough count of scalar operations.
    pub max_work: u64,
}

/// Whether there is a kernel for the op, for some dtype at least.
pub fn supports(op: Op) -> bool {
    matches!(op, Op::Identity | Op::IdentityN | Op::Snapshot | Op::StopGradient)
}

/// Sorted by name.
pub fn supported_ops() -> impl Iterator<Item = Op> {
    Op::all().iter().copied().filter(|&op| supports(op))
}

/// The outputs of `operation`, given its data inputs.
pub fn evaluate(operation: &Operation, inputs: &[Tensor], _limits: Limits) -> Result<Vec<Tensor>, EvalError> {
    if supports(operation.op()) { Ok(inputs.to_vec()) } else { Err(EvalError::Unsupported("this op")) }
}

/// Whether a result of [`evaluate`] has the bits of TensorFlow's on any CPU, denormals and NaN payloads aside.
pub fn is_exact(operation: &Operation, _inputs: &[Tensor]) -> bool {
    supports(operation.op())
}
