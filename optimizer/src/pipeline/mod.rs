//! Passes, and the order in which they run.

mod pass;

pub use pass::{GraphOptimizer, Numerics, PassContext, PassError};
