//! Where a file is, and what is wrong with it.

use std::{
    fmt,
    path::{Path, PathBuf},
};

/// Where a model is read from or written to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    /// Standard input or output.
    Standard,
    Path(PathBuf),
}

impl<P: AsRef<Path>> From<P> for Location {
    /// As on a command line, `-` is standard input or output.
    fn from(path: P) -> Self {
        match path.as_ref() {
            path if path.as_os_str() == "-" => Self::Standard,
            path => Self::Path(path.to_owned()),
        }
    }
}

impl Location {
    pub(crate) fn read_error(&self, problem: impl fmt::Display) -> FileError {
        FileError(format!("cannot read {}: {problem}", self.name_or("standard input")))
    }

    pub(crate) fn write_error(&self, problem: impl fmt::Display) -> FileError {
        FileError(format!("cannot write {}: {problem}", self.name_or("standard output")))
    }

    fn name_or(&self, standard: &str) -> String {
        match self {
            Self::Standard => standard.to_owned(),
            Self::Path(path) => path.display().to_string(),
        }
    }
}

/// A file that cannot be read or written. The message names the file, the cause and, where there is one, the fix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);
