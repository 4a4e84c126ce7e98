//! Kernels that compute what TensorFlow's CPU kernels do, or decline.

mod array;
mod audio;
mod buffer;
mod call;
mod elementwise;
mod error;
mod features;
pub mod geometry;
mod image;
mod index;
mod linear;
mod mode;
mod network;
mod number;
mod random;
mod reduce;
mod signature;
mod strings;
mod table;
mod text;
mod view;

use grapline_ir::{Op, Operation, Tensor};

use call::Call;
pub use error::EvalError;
use error::NO_KERNEL;
use mode::Mode;

/// What one evaluation may cost. Each step is checked against both before it allocates or computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The bytes of all outputs and temporaries together. An output that shares an input's bytes costs none.
    pub max_bytes: usize,
    /// A rough count of scalar operations.
    pub max_work: u64,
}

/// Whether [`evaluate`] has a kernel for the op, for some dtype at least.
pub fn supports(op: Op) -> bool {
    table::kernel(op).is_some()
}

/// Sorted by name.
pub fn supported_ops() -> impl Iterator<Item = Op> {
    Op::all().iter().copied().filter(|&op| supports(op))
}

/// The outputs of `operation`, given its data inputs. They are the same bytes on any CPU, so fit to be folded.
pub fn evaluate(operation: &Operation, inputs: &[Tensor], mut limits: Limits) -> Result<Vec<Tensor>, EvalError> {
    evaluate_within(operation, inputs, &mut limits)
}

/// As [`evaluate`]. What it costs is taken from `limits`, even if it fails.
pub fn evaluate_within(
    operation: &Operation,
    inputs: &[Tensor],
    limits: &mut Limits,
) -> Result<Vec<Tensor>, EvalError> {
    table::kernel(operation.op()).ok_or(NO_KERNEL)?.evaluate(operation, inputs, limits, Mode::Fold)
}

/// Whether a result of [`evaluate`] has the bits of TensorFlow's on any CPU, denormals and NaN payloads aside.
pub fn is_exact(operation: &Operation, inputs: &[Tensor]) -> bool {
    table::kernel(operation.op()).is_some_and(|kernel| kernel.is_exact(inputs))
}

/// Whether [`run`] has a kernel for the op, for some dtype at least.
pub fn can_run(op: Op) -> bool {
    table::running::kernel(op).is_some()
}

/// As [`evaluate`], for running a model: it knows more ops, gives one of the answers where TensorFlow's may vary, and
/// may round otherwise on another CPU. What it costs is taken from `limits`.
pub fn run(operation: &Operation, inputs: &[Tensor], limits: &mut Limits) -> Result<Vec<Tensor>, EvalError> {
    table::running::kernel(operation.op()).ok_or(NO_KERNEL)?.evaluate(operation, inputs, limits, Mode::Run)
}
