//! The arguments that say which model to read and where to write it, for every command that does.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use grapline_optimizer::{Destination, FileError, Format, Model, ReadOptions};

/// Reads the model at `path`, or standard input for `-`.
pub fn read_model(path: &Path, op_defs: &OpDefs) -> Result<Model, FileError> {
    Model::read(&path.into(), &op_defs.read_options()?)
}

#[derive(clap::Args)]
pub struct OpDefs {
    /// Signatures of custom ops: an OpList, binary or text. May be repeated
    #[arg(long, value_name = "FILE")]
    op_defs: Vec<PathBuf>,
}

impl OpDefs {
    pub fn read_options(&self) -> Result<ReadOptions, FileError> {
        let mut options = ReadOptions::default();
        self.op_defs.iter().try_for_each(|file| options.add_op_defs(&file.into()))?;
        Ok(options)
    }
}

#[derive(clap::Args)]
pub struct OutputFormat {
    /// The output's encoding, whatever its name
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
}

impl OutputFormat {
    /// Checks that a model can be written to `path`, or to standard output for `-`.
    pub fn destination(&self, path: &Path) -> Result<Destination, FileError> {
        let format = self.format.map(|name| match name {
            FormatName::Pb => Format::Binary,
            FormatName::Pbtxt => Format::Text,
        });
        Destination::new(path.into(), format)
    }
}
