//! Where a model is to be written, and in which format.

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use super::{FileError, Location, output_file::Target};

/// An encoding of a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub enum Format {
    /// A binary `GraphDef`.
    #[serde(rename = "pb")]
    Binary,
    /// A `GraphDef` in protobuf's text format.
    #[serde(rename = "pbtxt")]
    Text,
}

pub(super) const BINARY_ON_TERMINAL: &str =
    "it is a terminal, and the model is binary; redirect it, or add --format pbtxt";

/// A place and a format to write a model in, checked before any work is spent on the model.
#[derive(Debug, Clone)]
pub struct Destination {
    pub(super) location: Location,
    format: Format,
}

impl Destination {
    /// Without a `format`, the name decides: `.pb` or `.pbtxt`. A pipe or a device with neither gets binary.
    pub fn new(location: Location, format: Option<Format>) -> Result<Self, FileError> {
        let format = match &location {
            Location::Standard => match format.unwrap_or(Format::Binary) {
                Format::Binary if io::stdout().is_terminal() => Err(io::Error::other(BINARY_ON_TERMINAL)),
                format => Ok(format),
            },
            Location::Path(path) => check(path, format),
        };
        Ok(Self { format: format.map_err(|error| location.write_error(error))?, location })
    }

    pub fn format(&self) -> Format {
        self.format
    }
}

fn check(path: &Path, format: Option<Format>) -> io::Result<Format> {
    let target = Target::of(path)?;
    target.check()?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    match (format, extension.to_str()) {
        (Some(format), _) => Ok(format),
        (None, Some("pbtxt")) => Ok(Format::Text),
        (None, Some("pb")) => Ok(Format::Binary),
        (None, _) if matches!(target, Target::Stream(_)) => Ok(Format::Binary),
        (None, Some("meta")) => {
            Err(io::Error::other("this version writes no MetaGraphDef; end the name in .pb or .pbtxt"))
        }
        (None, _) => Err(io::Error::other("its name gives no format; end it in .pb or .pbtxt, or add --format")),
    }
}
