//! `grapline run`.

use std::path::PathBuf;

use grapline_model::Places;
use grapline_optimizer::{Failure, Interface};
use grapline_verify::run::{ArrayFile, Ran, tensor_text, tensor_type};

use crate::{
    flags::{
        files::{OpDefs, Selection},
        running::{EngineChoice, Feeding},
    },
    reading::{Inputs, with_inputs},
    ui::terminal::{self, BOLD, escape},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline run model.pb --fetch logits
  grapline run model.pb --fetch logits --inputs image=cat.npy -o logits.npy
  grapline run saved --signature classify --inputs batch.npz -o results.npz
  grapline run saved --tensorflow venv/lib/python3.11/site-packages/tensorflow")]
pub struct Args {
    /// A SavedModel folder, a GraphDef or a MetaGraphDef, binary or text; - reads standard input
    model: PathBuf,
    /// An output [default: those of the signature, or else the results that nothing reads]
    #[arg(long, value_name = "NAME")]
    fetch: Vec<String>,
    /// Save the outputs as NAME.npz, or the only one as NAME.npy, instead of printing them
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    feeding: Feeding,
    /// Save the inputs that were used, as NAME.npz
    #[arg(long, value_name = "FILE")]
    save_inputs: Option<PathBuf>,
    /// The values of the variables: a checkpoint's prefix or folder [default: a SavedModel's own]
    #[arg(long, value_name = "PREFIX")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    op_defs: OpDefs,
    /// Print no notes
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    engine: EngineChoice,
}

/// Runs the model, and writes the files that the flags ask for.
pub fn compute(args: &Args, inputs: &mut Inputs) -> Result<Ran, Failure> {
    let others = args
        .feeding
        .inputs()
        .into_iter()
        .map(|(_, path)| path)
        .chain(args.engine.files())
        .chain(args.op_defs.op_defs.iter().cloned());
    let mut places = Places::new(&args.model, args.checkpoint.as_deref(), others);
    if args.output.as_ref().zip(args.save_inputs.as_ref()).is_some_and(|(a, b)| Places::are_same(a, b)) {
        return Err(Failure::Input("-o and --save-inputs name the same file; give each its own".to_owned()));
    }
    args.output.iter().chain(&args.save_inputs).try_for_each(|path| places.take_for_file(path, "the arrays"))?;
    let [output, saved_inputs] =
        [&args.output, &args.save_inputs].map(|path| path.as_deref().map(ArrayFile::new).transpose());
    let (output, saved_inputs) = (output?, saved_inputs?);
    let checkpoint = inputs.checkpoint(&args.checkpoint)?;
    let mut options = args.feeding.options(Interface::default().fetch(&args.fetch), checkpoint.as_ref());
    args.engine.configure(&mut options)?;
    let reading = args.selection.narrow(args.op_defs.read_options()?);
    let model = inputs.read(&args.model, &reading, checkpoint.as_deref())?;
    let ran = grapline_verify::run::run(&model, &options)?;
    inputs.watch.check_unchanged()?;
    saved_inputs.iter().try_for_each(|file| file.write(&ran.inputs))?;
    output.iter().try_for_each(|file| file.write(&ran.outputs))?;
    Ok(ran)
}

pub fn run(args: Args) -> Result<(), Failure> {
    let ran = with_inputs(None, args.quiet, |inputs| compute(&args, inputs))?;
    if !args.quiet {
        let inputs = ran.inputs.iter().map(|(name, tensor)| format!(" {name:?} {}", tensor_type(tensor)));
        let inputs = inputs.reduce(|a, b| format!("{a},{b}")).unwrap_or_else(|| " no inputs".to_owned());
        terminal::to_stderr(&format!("Ran on{inputs} (engine: {}).\n", escape(&ran.engine)));
        ran.notes.iter().for_each(|note| terminal::note(note));
    }
    let printed = ran.outputs.iter().filter(|_| args.output.is_none()).map(|(name, tensor)| {
        format!("{BOLD}{}{BOLD:#}: {}\n{}\n", escape(name), tensor_type(tensor), tensor_text(tensor))
    });
    terminal::to_stdout(&printed.collect::<String>())
}
