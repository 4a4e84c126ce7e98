//! `grapline convert`.

use std::path::PathBuf;

use grapline_model::{InputWatch, Places};
use grapline_optimizer::{Destination, Failure};
use grapline_support::Stamps;

use crate::{
    flags::files::{OutputFormat, Selection},
    ui::terminal,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline convert model.pb -o model.pbtxt
  grapline convert model.pb -o - --format pbtxt | less
  grapline convert saved -o readable --format saved-model-text")]
pub struct Args {
    /// A SavedModel folder, a GraphDef or a MetaGraphDef, binary or text; - reads standard input
    model: PathBuf,
    /// NAME.pb or NAME.pbtxt for a GraphDef, NAME.meta, or else a SavedModel folder; - is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    format: OutputFormat,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let destination = Destination::new((&args.output).into(), args.format.format())?;
    Places::new(&args.model, None, [""; 0]).take_for_model(&args.output)?;
    let (options, stamps) = (args.selection.narrow(Default::default()), Stamps::of(std::slice::from_ref(&args.model)));
    let outcome = InputWatch::during(|_| grapline_model::convert(&args.model.into(), &options, &destination));
    // The watch did not read the model, so it cannot name a file that was truncated.
    let written = outcome.map_err(|error| stamps.check().err().unwrap_or(error))?;
    written.warnings.iter().for_each(|warning| terminal::warning(warning));
    written.notes.iter().for_each(|note| terminal::note(note));
    Ok(())
}
