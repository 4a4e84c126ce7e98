//! The arguments that say which model to read and where to write it, for every command that does.

use std::path::PathBuf;

use clap::ValueEnum;
use grapline_optimizer::{FileError, Format, ReadOptions};

#[derive(clap::Args)]
pub struct OpDefs {
    /// Signatures of custom ops: an OpList, binary or text. May be repeated
    #[arg(long, value_name = "FILE")]
    pub op_defs: Vec<PathBuf>,
}

impl OpDefs {
    pub fn read_options(&self) -> Result<ReadOptions, FileError> {
        let mut options = ReadOptions::default();
        self.op_defs.iter().try_for_each(|file| options.add_op_defs(&file.into()))?;
        Ok(options)
    }
}

#[derive(clap::Args)]
pub struct Selection {
    /// Use only the meta graph with exactly these tags, separated by commas, or '' for none [default: all]
    #[arg(long, value_name = "TAGS", value_delimiter = ',')]
    pub tags: Vec<String>,
    /// Keep only this signature. May be repeated [default: all]
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    pub signature: Vec<String>,
}

impl Selection {
    pub fn narrow(&self, mut options: ReadOptions) -> ReadOptions {
        options.set_tags(self.tags.iter().map(|tag| tag.trim()));
        options.set_signatures(&self.signature);
        options
    }
}

#[derive(clap::Args)]
pub struct OutputFormat {
    /// The output format [default: from the output's name]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FormatName>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    /// A binary GraphDef
    #[value(alias = "binary")]
    Pb,
    /// A text GraphDef
    #[value(alias = "text")]
    Pbtxt,
    /// A binary MetaGraphDef
    Meta,
    /// A text MetaGraphDef
    MetaText,
    /// A folder with a saved_model.pb
    SavedModel,
    /// A folder with a saved_model.pbtxt
    SavedModelText,
}

impl OutputFormat {
    pub fn format(&self) -> Option<Format> {
        self.format.map(|name| match name {
            FormatName::Pb => Format::Binary,
            FormatName::Pbtxt => Format::Text,
            FormatName::Meta => Format::Meta,
            FormatName::MetaText => Format::MetaText,
            FormatName::SavedModel => Format::SavedModel,
            FormatName::SavedModelText => Format::SavedModelText,
        })
    }
}

#[derive(clap::Args)]
pub struct TargetOption {
    /// The runtime that will load the model: tf2, serving, tf1.15, opencv, or a YAML file that lists the ops it supports
    #[arg(long, value_name = "NAME|FILE")]
    pub target: Option<PathBuf>,
}
