//! `grapline convert`.

use std::path::PathBuf;

use grapline_buckets::Output;
use grapline_model::{InputWatch, Places};
use grapline_optimizer::{Failure, JobEvent};
use grapline_support::Stamps;

use crate::{
    flags::files::{OutputFormat, Selection},
    reading::with_inputs,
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
    with_inputs(None, false, |inputs| {
        let output = Output::open(&args.output, args.format.format(), [&args.model], &mut inputs.staging)?;
        Places::new(&args.model, None, [""; 0]).take_for_model(&args.output)?;
        let model = inputs.model(&args.model)?;
        let (options, stamps) = (args.selection.narrow(Default::default()), Stamps::of(std::slice::from_ref(&model)));
        let outcome = InputWatch::during(|_| grapline_model::convert(&model.into(), &options, &output.destination));
        // The watch did not read the model, so it cannot name a file that was truncated.
        let written = outcome.map_err(|error| stamps.check().err().unwrap_or(error))?;
        let progress = inputs.progress(&args.output);
        output.upload(&mut |transfer| progress.observe(JobEvent::Transfer(transfer)))?;
        drop(progress);
        written.warnings.iter().for_each(|warning| terminal::warning(warning));
        written.notes.iter().for_each(|note| terminal::note(note));
        Ok(())
    })
}
