//! Where a model is to be written, and in which format.

use std::{
    io::{self, IsTerminal},
    path::Path,
    sync::Arc,
};

use grapline_support::{
    FileError, Location,
    output_file::OutputFile,
    paths::{self, folder_of},
};

use super::saved_model::{EarlyCopy, Output};
use crate::{Model, saved::folder};

/// An encoding of a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// A binary `GraphDef`.
    #[serde(rename = "pb")]
    Binary,
    /// A `GraphDef` in protobuf's text format.
    #[serde(rename = "pbtxt")]
    Text,
    /// A binary `MetaGraphDef`.
    Meta,
    MetaText,
    /// A folder with a `saved_model.pb`.
    SavedModel,
    /// A folder with a `saved_model.pbtxt`.
    SavedModelText,
}

/// The top-level protobuf message of a file. Each contains the one before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Container {
    Graph,
    MetaGraph,
    SavedModel,
}

impl Container {
    pub fn message(self) -> &'static str {
        match self {
            Self::Graph => "GraphDef",
            Self::MetaGraph => "MetaGraphDef",
            Self::SavedModel => "SavedModel",
        }
    }

    pub fn format(self, is_text: bool) -> Format {
        let [binary, text] = match self {
            Self::Graph => [Format::Binary, Format::Text],
            Self::MetaGraph => [Format::Meta, Format::MetaText],
            Self::SavedModel => [Format::SavedModel, Format::SavedModelText],
        };
        if is_text { text } else { binary }
    }
}

impl Format {
    #[doc(hidden)]
    pub fn container(self) -> Container {
        match self {
            Self::Binary | Self::Text => Container::Graph,
            Self::Meta | Self::MetaText => Container::MetaGraph,
            Self::SavedModel | Self::SavedModelText => Container::SavedModel,
        }
    }

    pub(super) fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::MetaText | Self::SavedModelText)
    }
}

pub(super) const BINARY_ON_TERMINAL: &str =
    "it is a terminal, and the model is binary; redirect it, or add --format pbtxt";
pub(super) const FOLDER_ON_STREAM: &str = "a SavedModel is a folder; give its name";

/// An output location and format, validated before any work is spent on the model.
#[derive(Debug, Clone)]
pub struct Destination {
    pub(super) location: Location,
    format: Format,
    /// False for a dry run without an output path.
    pub(super) is_named: bool,
    pub(super) early_copy: Option<Arc<EarlyCopy>>,
}

impl Destination {
    /// Without a `format`, the name decides: `.pb`, `.pbtxt`, `.meta`, or else a SavedModel's folder. A pipe or a
    /// device with none of those endings gets a binary `GraphDef`.
    pub fn new(location: Location, format: Option<Format>) -> Result<Self, FileError> {
        let format = match location.path() {
            None => match format.unwrap_or(Format::Binary) {
                format if format.container() == Container::SavedModel => Err(io::Error::other(FOLDER_ON_STREAM)),
                format if !format.is_text() && io::stdout().is_terminal() => Err(io::Error::other(BINARY_ON_TERMINAL)),
                format => Ok(format),
            },
            Some(path) if paths::is_url(path) => Err(io::Error::other("it is a URL; a Job writes to a bucket")),
            Some(path) => format.map_or_else(|| by_name(path), Ok).and_then(|format| check(path, format)),
        };
        Ok(Self {
            format: format.map_err(|error| location.write_error(error))?,
            location,
            is_named: true,
            early_copy: None,
        })
    }

    /// For a dry run without an output path.
    #[doc(hidden)]
    pub fn unnamed(format: Format) -> Self {
        Self { location: Location::Path("the output".into()), format, is_named: false, early_copy: None }
    }

    /// If this is a new SavedModel folder, starts to copy the model's checkpoint for it in the background.
    #[doc(hidden)]
    pub fn start_copying(&mut self, model: &Model) {
        let is_wanted = self.format.container() == Container::SavedModel && rayon::current_num_threads() > 1;
        if let (Some(input), Some(output)) = (&model.source.folder, self.location.path())
            && is_wanted
            && !model.is_frozen()
            && !output.exists()
            && !input.join(folder::VARIABLES).is_symlink()
        {
            self.early_copy = EarlyCopy::start(&input.join(folder::VARIABLES), folder_of(output));
        }
    }

    pub fn format(&self) -> Format {
        self.format
    }
}

fn by_name(path: &Path) -> io::Result<Format> {
    if folder::is_model_file(path) {
        return Err(io::Error::other("that name belongs inside a SavedModel; give the folder, or add --format"));
    }
    Ok(match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("pbtxt") => Format::Text,
        Some("pb") => Format::Binary,
        Some("meta") => Format::Meta,
        _ if matches!(OutputFile::of(path), Ok(OutputFile::Stream(_))) => Format::Binary,
        _ => Format::SavedModel,
    })
}

fn check(path: &Path, format: Format) -> io::Result<Format> {
    match format.container() {
        Container::SavedModel => Output::at(path)?.check()?,
        _ => OutputFile::of(path)?.check()?,
    }
    Ok(format)
}
