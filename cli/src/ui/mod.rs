//! Terminal output.

pub mod benchmark;
pub mod explanations;
pub mod progress;
pub mod summary;
pub mod terminal;
pub mod verification;
