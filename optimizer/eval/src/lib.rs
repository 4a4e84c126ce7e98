//! Kernels that compute what TensorFlow's CPU kernels do, or decline.

mod array;
mod audio;
mod buffer;
mod call;
mod elementwise;
mod error;
mod features;
pub mod geometry;
mod gradient;
mod image;
mod index;
mod linalg;
mod mode;
mod network;
mod number;
mod random;
mod reduce;
mod sequence;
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
pub use random::multinomial;

/// The budget of one evaluation. Each step is checked against both limits before it allocates or computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The bytes of all outputs and temporaries together. An output that shares an input's bytes costs none.
    pub max_bytes: usize,
    /// A rough count of scalar operations.
    pub max_work: u64,
}

/// Whether [`evaluate`] has a kernel for the op, for at least one dtype.
pub fn supports(op: Op) -> bool {
    table::kernel(op).is_some()
}

/// The outputs of `operation`, given its data inputs. They are the same bytes on any CPU, so they are safe to fold.
pub fn evaluate(operation: &Operation, inputs: &[Tensor], mut limits: Limits) -> Result<Vec<Tensor>, EvalError> {
    evaluate_within(operation, inputs, &mut limits)
}

/// Like [`evaluate`], but subtracts the cost from `limits`, even on failure.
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

/// Whether [`run`] has a kernel for the op, for at least one dtype.
pub fn can_run(op: Op) -> bool {
    table::run_only::kernel(op).is_some()
}

/// Like [`evaluate_within`], for running a model. It supports more ops, picks one possible result where TensorFlow's
/// may vary, and may round differently on another CPU.
pub fn run(operation: &Operation, inputs: &[Tensor], limits: &mut Limits) -> Result<Vec<Tensor>, EvalError> {
    table::run_only::kernel_for(operation.op(), inputs).ok_or(NO_KERNEL)?.evaluate(operation, inputs, limits, Mode::Run)
}
