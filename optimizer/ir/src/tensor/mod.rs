//! Element types and tensor values.

mod constant;
mod dense;
mod dtype;
mod encoding;

pub use constant::Constant;
pub use dense::{Bool, Element, Tensor};
pub use dtype::DType;

/// The maximum rank that TensorFlow allows.
pub const MAX_RANK: usize = 254;

/// The sizes of a tensor's axes.
pub type Dims = smallvec::SmallVec<[usize; 4]>;

/// The number of elements in a tensor of this shape, or `None` where TensorFlow would reject the shape.
pub fn element_count(shape: &[usize]) -> Option<usize> {
    let fits = |count: &usize| i64::try_from(*count).is_ok();
    if shape.len() > MAX_RANK || !shape.iter().all(fits) {
        return None;
    }
    shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size).filter(fits))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TensorError {
    #[error("the tensor's data does not fit its shape")]
    Malformed,
    #[error("the tensor is larger than the limit")]
    TooLarge,
    #[error("a tensor of {0} has no plain values")]
    NoValues(DType),
}
