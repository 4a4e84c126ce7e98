//! The two uses of a kernel.

use crate::error::{Result, decline_if};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// The result goes into a model, so a kernel declines wherever TensorFlow's cannot be foretold.
    Fold,
    /// A model is being run, so any result that TensorFlow might give will do, and the fastest is best.
    Run,
}

impl Mode {
    /// An element, unless it is in doubt and to be folded.
    #[inline]
    pub fn answer<T>(self, value: T, is_sure: bool) -> Option<T> {
        (is_sure || self == Self::Run).then_some(value)
    }

    /// Fails if the result is in doubt and to be folded.
    pub fn doubt_if(self, condition: bool, reason: &'static str) -> Result<()> {
        decline_if(condition && self == Self::Fold, reason)
    }
}
