//! Utilities shared by all layers: text formatting, YAML, file input and output, and operating system calls.

pub mod contents;
pub mod human;
mod location;
pub mod mapped;
pub mod os;
pub mod output_file;
pub mod paths;
mod scratch;
pub mod stamps;
mod threads;

pub use grapline_yaml::{tree as yaml, versioned};
pub use location::{FileError, Location};
pub use output_file::OutputFile;
pub use scratch::Scratch;
pub use stamps::{Stamps, check_pages};
pub use threads::with_threads;

/// A config that cannot be used. The message names the place, the cause and, where there is one, the fix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl ConfigError {
    #[doc(hidden)]
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}
