//! Why an operation was not evaluated.

use grapline_ir::TensorError;

/// Each reason is a short phrase that contains no text from the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    /// There is no kernel, here or in TensorFlow on a CPU.
    #[error("no kernel for {0}")]
    Unsupported(&'static str),
    /// TensorFlow would raise an error.
    #[error("TensorFlow would fail: {0}")]
    Invalid(&'static str),
    #[error("the result or the work is over the limit")]
    TooLarge,
    /// TensorFlow's result depends on the CPU, the build, or an element's position in its tensor.
    #[error("TensorFlow's result may vary: {0}")]
    Undefined(&'static str),
}

impl From<TensorError> for EvalError {
    fn from(error: TensorError) -> Self {
        match error {
            TensorError::Malformed => Self::Invalid("the number of elements does not match the shape"),
            TensorError::TooLarge => Self::TooLarge,
            TensorError::NoValues(_) => NO_DTYPE,
        }
    }
}

pub(crate) type Result<T, E = EvalError> = std::result::Result<T, E>;

pub(crate) const NO_KERNEL: EvalError = EvalError::Unsupported("this op");
pub(crate) const NO_DTYPE: EvalError = EvalError::Unsupported("this dtype");
pub(crate) const BAD_INDEX: EvalError = EvalError::Invalid("an index is out of range");
pub(crate) const BAD_SHAPES: EvalError = EvalError::Invalid("the input shapes are incompatible");

/// Fails where TensorFlow would raise.
pub(crate) fn require(condition: bool, otherwise: &'static str) -> Result<()> {
    if condition { Ok(()) } else { Err(EvalError::Invalid(otherwise)) }
}

pub(crate) fn require_shapes(fit: bool) -> Result<()> {
    if fit { Ok(()) } else { Err(BAD_SHAPES) }
}

/// Many of TensorFlow's kernels support only a few ranks.
pub(crate) fn limit_rank(rank: usize, max: usize) -> Result<()> {
    if rank <= max { Ok(()) } else { Err(EvalError::Unsupported("this many axes")) }
}

/// Fails where TensorFlow's result is unpredictable.
pub(crate) fn decline_if(condition: bool, reason: &'static str) -> Result<()> {
    if condition { Err(EvalError::Undefined(reason)) } else { Ok(()) }
}
