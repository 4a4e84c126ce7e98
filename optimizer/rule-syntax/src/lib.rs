//! Compiles rule files to trees in which every name is resolved, except those of ops and attrs. `docs/rules.md`
//! describes the language.
//!
//! It knows nothing of TensorFlow's ops, so that a build script can compile the built-in rules cheaply.

mod compile;
mod file;
mod function;
mod lexer;
mod parse;
mod tree;

pub use file::{Document, RuleFile};
pub use function::Function;
pub use tree::*;

/// A fault in a rule file.
#[derive(Debug, Clone)]
pub struct Error {
    pub place: Place,
    pub message: String,
}

impl Place {
    pub fn error<T>(self, message: impl Into<String>) -> Result<T, Error> {
        Err(Error { place: self, message: message.into() })
    }
}
