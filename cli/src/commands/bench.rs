//! `grapline bench`.

use std::{num::NonZero, path::PathBuf};

use grapline_optimizer::{BenchOptions, Benchmark, Failure, Interface, bench};

use crate::{
    flags::{
        files::{OpDefs, Selection},
        running::{EngineChoice, Feeding},
    },
    reading::{Inputs, with_inputs},
    ui::{benchmark::summary, terminal},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline bench saved served --tensorflow venv/lib/python3.11/site-packages/tensorflow
  grapline bench model.pb small.pb --fetch logits --inputs batch.npz --threads 1 --tensorflow TF_DIR")]
#[command(mut_arg("tensorflow", |flag| {
    flag.required(true).help("The TensorFlow to run in: its package folder, or any that holds its libraries")
}))]
pub struct Args {
    /// A model, in any format
    before: PathBuf,
    /// The model that replaces it
    after: Option<PathBuf>,
    /// An output [default: those of the signature, or else the results that nothing reads]
    #[arg(long, value_name = "NAME")]
    fetch: Vec<String>,
    #[command(flatten)]
    feeding: Feeding,
    /// TensorFlow's threads within an op, and between ops [default: its own choice]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// The values of the variables of both: a checkpoint's prefix or folder [default: each model's own]
    #[arg(long, value_name = "PREFIX")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    op_defs: OpDefs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    engine: EngineChoice,
}

#[derive(serde::Serialize)]
struct Document<'a> {
    schema_version: u32,
    #[serde(flatten)]
    benchmark: &'a Benchmark,
}

pub fn run(args: Args) -> Result<(), Failure> {
    with_inputs(None, false, |inputs| measure(&args, inputs))
}

fn measure(args: &Args, inputs: &mut Inputs) -> Result<(), Failure> {
    if args.before.as_os_str() == "-" && args.after.as_ref() == Some(&args.before) {
        return Err(Failure::Input("the two models cannot both come from standard input".to_owned()));
    }
    let (mut options, checkpoint) = (BenchOptions::default(), inputs.checkpoint(&args.checkpoint)?);
    options.run = args.feeding.options(Interface::default().fetch(&args.fetch), checkpoint.as_ref());
    options.threads = args.threads;
    args.engine.configure(&mut options.run)?;
    let whole = args.op_defs.read_options()?;
    let before = inputs.read(&args.before, &args.selection.narrow(whole.clone()), checkpoint.as_deref())?;
    let after = args.after.as_ref().map(|path| inputs.read(path, &whole, None)).transpose()?;
    let benchmark = bench(&before, after.as_ref(), &options)?;
    inputs.watch.check_unchanged()?;
    terminal::to_stdout(&match args.json {
        true => terminal::json(&Document { schema_version: 1, benchmark: &benchmark }),
        false => summary(&benchmark),
    })
}
