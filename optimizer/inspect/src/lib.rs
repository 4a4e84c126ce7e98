//! `inspect`, `diff` and `check`: what reads a model and changes nothing.

pub mod check;
pub mod diff;
pub mod inspection;
