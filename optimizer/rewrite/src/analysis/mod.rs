//! What is worked out about a graph or a program as a whole.

pub mod aliasing;
pub mod calls;
pub mod condition;
pub mod flow;
pub mod traits;
