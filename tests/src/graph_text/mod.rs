//! A compact text for graphs, which leaves out all that can be inferred.

mod attrs;
mod cursor;
mod literal;
mod parse;
mod print;

pub use parse::{Parsed, parse};
pub use print::print;

/// A mistake in a case, for its author.
pub type Result<T> = std::result::Result<T, String>;
