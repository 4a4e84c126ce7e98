//! `grapline verify`.

use std::path::PathBuf;

use grapline_optimizer::{Failure, Interface, Model, Verification, Verifier};
use grapline_rules::Rules;

use crate::{
    flags::{
        comparing::Comparing,
        files::{OpDefs, Selection},
        pipeline::Level,
        running::{EngineChoice, Feeding},
    },
    reading::{Inputs, with_inputs},
    ui::{terminal, verification::summary},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline verify model.pb small.pb --fetch logits
  grapline verify saved frozen.pb --inputs batch1.npz --inputs batch2.npz
  grapline verify model.pb fused.pb --fetch logits --tensorflow TF_DIR --plugin libvendor.so")]
pub struct Args {
    /// The original model, in any format
    before: PathBuf,
    /// The model that replaces it
    after: PathBuf,
    /// An output, in addition to the signatures' [default: without signatures, the results that nothing reads]
    #[arg(long, value_name = "NAME")]
    fetch: Vec<String>,
    /// A node that may be fed, in addition to the placeholders
    #[arg(long, value_name = "NAME")]
    feed: Vec<String>,
    #[command(flatten)]
    feeding: Feeding,
    #[command(flatten)]
    comparing: Comparing,
    /// The level at which AFTER was optimized, which sets the default tolerance [default: safe]
    #[arg(long, value_enum, value_name = "LEVEL", ignore_case = true)]
    numerics: Option<Level>,
    /// The values of the variables of both: a checkpoint's prefix or folder [default: each model's own]
    #[arg(long, value_name = "PREFIX")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    op_defs: OpDefs,
    /// A rule file that AFTER was made with, whose patterns stand in for the custom ops that it added. May be repeated
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Print errors only
    #[arg(short, long, conflicts_with = "json")]
    quiet: bool,
    #[command(flatten)]
    engine: EngineChoice,
}

#[derive(serde::Serialize)]
struct Document<'a> {
    schema_version: u32,
    #[serde(flatten)]
    verification: &'a Verification,
}

pub fn json(verification: &Verification) -> String {
    terminal::json(&Document { schema_version: 1, verification })
}

pub fn run(args: Args) -> Result<(), Failure> {
    // The process is about to exit, which frees a large graph much faster than its destructors would.
    let verification = with_inputs(None, args.quiet, |inputs| verify(&args, inputs, std::mem::forget))?;
    if args.json {
        terminal::to_stdout(&json(&verification))?;
    } else if !args.quiet {
        terminal::to_stdout(&summary(&verification))?;
    }
    Failure::of_verification(&verification, "").map_or(Ok(()), Err)
}

/// `release` gets the models at the end.
pub fn verify(args: &Args, inputs: &mut Inputs, release: fn([Model; 2])) -> Result<Verification, Failure> {
    if [&args.before, &args.after].iter().all(|path| path.as_os_str() == "-") {
        return Err(Failure::Input("the two models cannot both come from standard input".to_owned()));
    }
    let checkpoint = inputs.checkpoint(&args.checkpoint)?;
    let interface = Interface::default().fetch(&args.fetch).feed(&args.feed);
    let mut options = args.comparing.options(args.feeding.options(interface, checkpoint.as_ref()));
    options.numerics = args.numerics.map(Into::into).unwrap_or_default();
    args.engine.configure(&mut options.run)?;
    let whole = args.op_defs.read_options()?;
    options.rules = (!args.rules.is_empty()).then(|| Rules::load(&args.rules, &whole.custom_ops)).transpose()?;
    let before = inputs.read(&args.before, &args.selection.narrow(whole.clone()), checkpoint.as_deref())?;
    // Not narrowed to the selection: a missing signature is a mismatch, and a frozen graph has no signatures.
    let after = inputs.read(&args.after, &whole, None)?;
    let verification = Verifier::new(options)?.compare(&before, &after)?;
    inputs.watch.check_unchanged()?;
    release([before, after]);
    Ok(verification)
}
