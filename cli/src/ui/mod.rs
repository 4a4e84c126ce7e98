//! All that is written for people to read.

pub mod explanations;
pub mod progress;
pub mod summary;
pub mod terminal;
pub mod verification;
