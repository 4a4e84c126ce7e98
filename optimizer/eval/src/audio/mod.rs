//! The front ends of speech models.

pub(crate) mod cepstrum;
pub(crate) mod spectrum;
pub(crate) mod wav;
