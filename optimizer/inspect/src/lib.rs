//! `inspect`, `diff` and `check`: the commands that read a model and change nothing.

pub mod check;
pub mod diff;
pub mod inspection;
