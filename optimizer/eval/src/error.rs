//! Why an operation was not evaluated.

use grapline_ir::TensorError;

/// Each reason is a short phrase that holds no text from the model.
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
    /// TensorFlow's result depends on the CPU, the build, or an element's place in its tensor.
    #[error("TensorFlow's result may vary: {0}")]
    Undefined(&'static str),
}

impl From<TensorError> for EvalError {
    fn from(error: TensorError) -> Self {
        match error {
            TensorError::Malformed => Self::Invalid("the elements do not fit the shape"),
            TensorError::TooLarge => Self::TooLarge,
            TensorError::NoValues(_) => Self::Unsupported("this dtype"),
        }
    }
}
