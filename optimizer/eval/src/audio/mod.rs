//! Fourier transforms, and audio preprocessing for speech models.

pub(crate) mod fourier;
pub(crate) mod mfcc;
pub(crate) mod spectrum;
pub(crate) mod wav;
