//! Kernels that compute what TensorFlow's CPU kernels do, or decline.

mod array;
mod buffer;
mod call;
mod elementwise;
mod error;
pub mod geometry;
mod index;
mod linear;
mod number;
mod reduce;
mod signature;
mod strings;
mod table;
mod view;

use grapline_ir::{DType, Op, Operation, Tensor};

use call::Call;
pub use error::EvalError;

/// What one evaluation may cost. Each step is checked against both before it allocates or computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The bytes of all outputs and temporaries together. An output that shares an input's bytes costs none.
    pub max_bytes: usize,
    /// A rough count of scalar operations.
    pub max_work: u64,
}

/// Whether there is a kernel for the op, for some dtype at least.
pub fn supports(op: Op) -> bool {
    table::kernel(op).is_some()
}

/// Sorted by name.
pub fn supported_ops() -> impl Iterator<Item = Op> {
    Op::all().iter().copied().filter(|&op| supports(op))
}

/// The outputs of `operation`, given its data inputs.
pub fn evaluate(operation: &Operation, inputs: &[Tensor], limits: Limits) -> Result<Vec<Tensor>, EvalError> {
    let kernel = table::kernel(operation.op()).ok_or(EvalError::Unsupported("this op"))?;
    signature::check(operation, inputs, kernel.dtypes)?;
    let call = Call::new(operation, inputs, limits);
    if inputs.iter().any(|input| input.dtype() == DType::String) {
        strings::evaluate(&call, &kernel)
    } else {
        kernel.run(&call)
    }
}

/// Whether a result of [`evaluate`] has the bits of TensorFlow's on any CPU, denormals and NaN payloads aside.
pub fn is_exact(operation: &Operation, inputs: &[Tensor]) -> bool {
    table::kernel(operation.op()).is_some_and(|kernel| kernel.is_exact(inputs))
}

/// Whether [`run`] has a kernel for the op, for some dtype at least.
pub fn can_run(op: Op) -> bool {
    supports(op)
}

/// As [`evaluate`], for running a model. The work that it does is taken from `limits`.
pub fn run(operation: &Operation, inputs: &[Tensor], limits: &mut Limits) -> Result<Vec<Tensor>, EvalError> {
    evaluate(operation, inputs, *limits)
}
