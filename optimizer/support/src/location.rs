//! File locations and file errors.

use std::{
    fmt,
    path::{Path, PathBuf},
};

/// Where a model is read from or written to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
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
    /// `None` for standard input or output.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Standard => None,
            Self::Path(path) => Some(path),
        }
    }

    #[doc(hidden)]
    pub fn read_error(&self, problem: impl fmt::Display) -> FileError {
        FileError::new(format!("cannot read {}: {problem}", self.name_or("standard input")))
    }

    #[doc(hidden)]
    pub fn write_error(&self, problem: impl fmt::Display) -> FileError {
        FileError::new(format!("cannot write {}: {problem}", self.name_or("standard output")))
    }

    fn name_or(&self, standard: &str) -> String {
        self.path().map_or_else(|| standard.to_owned(), |path| path.display().to_string())
    }
}

/// A file that cannot be read or written. The message names the file, the cause and, where there is one, the fix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FileError {
    message: String,
    /// The cause, if the file decodes but holds an invalid graph, such as one with a cycle.
    #[doc(hidden)]
    pub graph_error: Option<String>,
}

impl FileError {
    #[doc(hidden)]
    pub fn new(message: String) -> Self {
        Self { message, graph_error: None }
    }
}
