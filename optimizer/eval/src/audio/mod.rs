//! Audio preprocessing for speech models.

pub(crate) mod mfcc;
pub(crate) mod spectrum;
pub(crate) mod wav;
