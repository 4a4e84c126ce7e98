//! File-based cases for rules and passes. `docs/testing.md` describes the notation.

pub mod cases;
pub mod graph_text;
pub mod probe;
