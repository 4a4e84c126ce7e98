//! `grapline convert`.

use std::path::PathBuf;

use crate::{failure::Failure, files::OutputFormat, terminal};

/// Write a model in another encoding, and change nothing else
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline convert model.pb -o model.pbtxt
  grapline convert model.pb -o - --format pbtxt | less")]
pub struct Args {
    /// A GraphDef, binary or text; - reads standard input
    model: PathBuf,
    /// The file to write: NAME.pb is binary and NAME.pbtxt is text; - is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    format: OutputFormat,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let destination = args.format.destination(&args.output)?;
    let written = grapline_optimizer::convert(&args.model.into(), &destination)?;
    written.warnings.iter().for_each(|warning| terminal::warning(warning));
    Ok(())
}
