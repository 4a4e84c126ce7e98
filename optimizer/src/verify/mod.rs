//! Compares two models: their interfaces, and what they compute.

mod result;

pub use result::{Outcome, OutputError, Verification};
