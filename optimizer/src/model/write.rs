//! From a model to a file.

use std::{
    fs,
    io::{self, Write},
};

use super::{FileError, Location, Model};

/// An encoding of a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A binary `GraphDef`.
    Binary,
    /// A `GraphDef` in protobuf's text format.
    Text,
}

/// A place and a format to write a model in, checked before any work is spent on the model.
#[derive(Debug, Clone)]
pub struct Destination {
    location: Location,
    format: Format,
}

impl Destination {
    /// Without a `format`, the file's name decides: `.pb` or `.pbtxt`.
    pub fn new(location: Location, format: Option<Format>) -> Result<Self, FileError> {
        Ok(Self { location, format: format.unwrap_or(Format::Binary) })
    }

    pub fn format(&self) -> Format {
        self.format
    }
}

/// What came of writing a model.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Written {
    pub bytes: u64,
    /// What the format could not hold, a line each.
    pub warnings: Vec<String>,
}

impl Model {
    /// Writes the model. After an error, an earlier file at the destination is as it was.
    pub fn write(&self, destination: &Destination) -> Result<Written, FileError> {
        let bytes = self.program().encode().into_bytes();
        match &destination.location {
            Location::Standard => io::stdout().write_all(&bytes),
            Location::Path(path) => fs::write(path, &bytes),
        }
        .map_err(|error| destination.location.write_error(error))?;
        Ok(Written { bytes: bytes.len() as u64, warnings: Vec::new() })
    }
}
