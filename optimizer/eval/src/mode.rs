//! Whether a kernel is folding a constant or running a model.

use crate::error::{Result, decline_if};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// The result is stored in a model, so a kernel declines wherever TensorFlow's result is unpredictable.
    Fold,
    /// Any result that TensorFlow might return is acceptable, and speed matters most.
    Run,
}

impl Mode {
    /// `value`, unless folding and TensorFlow's result is uncertain.
    #[inline]
    pub fn accept<T>(self, value: T, is_sure: bool) -> Option<T> {
        (is_sure || self == Self::Run).then_some(value)
    }

    /// Declines if `condition` holds while folding.
    pub fn decline_if(self, condition: bool, reason: &'static str) -> Result<()> {
        decline_if(condition && self == Self::Fold, reason)
    }
}
