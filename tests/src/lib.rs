//! File-based cases for rules and passes, and the fuzzer. `docs/testing.md` describes both.

pub mod cases;
pub mod fuzz;
pub mod generated;
pub mod graph_text;
pub mod probe;
