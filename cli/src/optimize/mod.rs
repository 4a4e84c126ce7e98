//! `grapline optimize`.

mod debugging;
mod dumps;
mod gate;
mod summary;
mod surgery;
mod verifying;

use std::{
    num::NonZero,
    path::{Path, PathBuf},
};

use grapline_model::{files_of_checkpoint, folder_of_model};
use grapline_optimizer::{FreezeOptions, Pipeline};

use self::{
    debugging::Debugging, dumps::Dumps, gate::Gate, summary::Summary, surgery::SurgeryOptions, verifying::VerifyFlags,
};
use crate::{
    failure::Failure,
    files::{OpDefs, OutputFormat, Selection},
    inputs,
    names::Names,
    pipeline::{print_config, run_passes},
    pipeline_options::PipelineOptions,
    places::Places,
    plugin_options::Plugins,
    progress::Progress,
    reports::Reports,
    target::{self, TargetOption},
    terminal,
};

/// Rewrite a model into a smaller one that computes the same
#[derive(clap::Args)]
#[command(
    override_usage = "grapline optimize [OPTIONS] <MODEL> -o <OUT>\n       grapline optimize [OPTIONS] --print-config"
)]
#[command(after_help = "Examples:
  grapline optimize model.pb -o small.pb --fetch logits
  grapline optimize model.pb -o small.pb --fetch boxes,scores --feed is_training --keep 'metrics/*'
  grapline optimize model.pb -o small.pb --passes constfold,pruning --numerics exact
  grapline optimize model.pb -o small.pb --config rewriter.yaml --set debug_stripper=ON
  grapline optimize model.pb -o fused.pb --fetch logits --plugin libvendor.so
  grapline optimize saved -o small
  grapline optimize saved -o frozen.pb --freeze --signature serving_default
  grapline optimize saved -o frozen.pb --freeze --bind training=false --input 'x=[1,224,224,3]' --target opencv
  grapline optimize --print-config > rewriter.yaml")]
#[command(group = clap::ArgGroup::new("weight_users").args(["freeze", "verify"]).multiple(true))]
pub struct Args {
    /// A SavedModel folder, a GraphDef or a MetaGraphDef, binary or text; - reads standard input
    #[arg(required_unless_present = "print_config")]
    model: Option<PathBuf>,
    /// NAME.pb or NAME.pbtxt for a GraphDef, NAME.meta, or else a SavedModel folder; - is standard output
    #[arg(short, long, value_name = "OUT", required_unless_present_any = ["print_config", "dry_run"])]
    output: Option<PathBuf>,
    #[command(flatten)]
    format: OutputFormat,
    #[command(flatten)]
    op_defs: OpDefs,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<usize>>,
    /// Print warnings and errors only
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    names: Names,
    #[command(flatten)]
    deploy: Deploy,
    #[command(flatten)]
    surgery: SurgeryOptions,
    #[command(flatten)]
    pipeline: PipelineOptions,
    /// Print the config in effect and its schedule, and do nothing else
    #[arg(long)]
    print_config: bool,
    #[command(flatten)]
    plugins: Plugins,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    verification: VerifyFlags,
    #[command(flatten)]
    debugging: Debugging,
}

#[derive(clap::Args)]
#[command(next_help_heading = "SavedModels and deployment")]
struct Deploy {
    /// Turn variables into constants, and drop all that serving does not need
    #[arg(long)]
    freeze: bool,
    /// The weights to freeze or verify with: a checkpoint's prefix or folder [default: a SavedModel's own]
    #[arg(long, value_name = "PREFIX", requires = "weight_users")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    target: TargetOption,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let Some(model) = &args.model else { return optimize(&args, Ok(false), &mut Reports::default()) };
    let others = args.pipeline.config.iter().chain(&args.deploy.target.target).chain(&args.op_defs.op_defs);
    let others = others.cloned().chain(args.verification.feeding.files()).chain(args.plugins.files());
    let mut places = Places::new(model, args.deploy.checkpoint.as_deref(), others);
    let for_model = args.output.iter().try_for_each(|output| places.take_for_model(output));
    let mut reports = Reports::open(&args.gate.report, model, args.output.as_deref(), &mut places, args.gate.dry_run)?;
    let for_dumps = |folder| places.check_folder(folder, "the dumps in", |file| dumps::step_of(file).is_some());
    let placed = for_model.and_then(|()| args.debugging.dump_dir.as_deref().map_or(Ok(()), for_dumps));
    let placed = placed.map(|()| !args.gate.dry_run && args.output.as_deref().is_some_and(|it| places.is_model(it)));
    let outcome = inputs::blame_changes(|| optimize(&args, placed, &mut reports));
    reports.finish(outcome)
}

/// `placed` tells whether the outputs keep off the inputs, and then whether the model is replaced in place.
fn optimize(args: &Args, placed: Result<bool, Failure>, reports: &mut Reports) -> Result<(), Failure> {
    if [&args.model, &args.pipeline.config].iter().all(|path| path.as_deref() == Some("-".as_ref())) {
        return Err(Failure::Input("the model and the config cannot both come from standard input".to_owned()));
    }
    args.verification.check_usage()?;
    let mut registry = grapline_passes::registry();
    let plugins = args.plugins.load(&mut registry, args.verification.verify)?;
    let mut config = args.pipeline.config(&registry)?;
    args.plugins.configure(&mut config, &registry)?;
    args.debugging.configure(&mut config);
    let target = args.deploy.target.load()?;
    target.iter().for_each(|target| config.set_target(target.clone()));
    let finish = args.surgery.finish(target.as_ref())?;
    let mut pipeline = Pipeline::new(&registry, &config)?;
    reports.note(|record| record.configure(&config, &mut pipeline, &registry, &plugins));
    pipeline.warnings().iter().for_each(|warning| terminal::warning(warning));
    let (Some(input), false) = (&args.model, args.print_config) else {
        return args.gate.check_warnings().and_then(|()| print_config(&config, &pipeline));
    };
    let destination = args.output.as_ref().map(|output| args.format.destination(output)).transpose()?;
    let is_in_place = placed?;
    if is_in_place && args.deploy.freeze {
        check_freezes_own_weights(input, args.deploy.checkpoint.as_deref())?;
    }

    let progress = Progress::start(args.quiet);
    progress.show(|| "reading".to_owned());
    let mut options = args.deploy.selection.narrow(args.op_defs.read_options()?);
    plugins.iter().for_each(|plugin| plugin.add_op_defs(&mut options));
    reports.note(|_| options.keep_stored_bytes());
    let mut model = inputs::read(input, &options, args.deploy.checkpoint.as_deref())?;
    reports.note(|record| record.read(&model, args.deploy.checkpoint.as_deref()));
    let destination = destination.unwrap_or_else(|| args.format.unnamed(&model));
    progress.warn(&model.warnings());
    let mut interface = args.names.interface();
    let unfrozen = (args.deploy.freeze || args.surgery.edits_graph()).then(|| model.op_counts());
    let mut notes = args.surgery.operate(&mut model, &mut interface, destination.format(), args.deploy.freeze)?;
    let given = (&interface, args.deploy.checkpoint.as_ref());
    let mut check = args.verification.start(&model, given, &args.plugins, &pipeline)?;
    if args.deploy.freeze {
        progress.show(|| "freezing".to_owned());
        args.surgery.prepare_freezing(&mut model, &interface, (&config, &pipeline))?;
        let options =
            args.deploy.checkpoint.iter().fold(FreezeOptions::new(destination.format()), FreezeOptions::checkpoint);
        notes.extend(model.freeze(&interface, &options).map_err(|error| Failure::Input(error.to_string()))?);
    }
    model.check_fits(&destination)?;
    let outputs = model.preserve(&interface).map_err(|error| Failure::Input(error.to_string()))?;
    reports.note(|record| record.prepared(&model, &outputs, &notes));
    let mut dumps = Dumps::start(args.debugging.dump_dir.as_deref(), &model, &registry)?;
    let input_names = args.debugging.names_in(&model);
    check.iter_mut().for_each(|check| check.note_start(&model));
    let mut report = run_passes(&mut pipeline, &mut model, &progress, reports, |event| dumps.observe(event))?;
    dumps.finish()?;
    notes.append(&mut report.notes);
    check.iter_mut().filter(|_| args.surgery.is_lossy()).for_each(|check| check.note_exact(&model));
    notes.extend(args.surgery.apply_finish(&finish, &mut model, &mut report));
    report.before = unfrozen.unwrap_or(report.before);
    progress.warn(&report.warnings);
    reports.note(|record| record.optimized(&model, &report, &notes, target.as_ref()));
    let answers = progress.suspend(|| args.debugging.answers(&report, &model, &input_names));
    let verification = check.map(|check| check.finish(&model, &destination, &mut pipeline, &progress)).transpose()?;
    verification.iter().for_each(|verification| reports.note(|record| record.verified(verification)));
    progress.suspend(|| verification.iter().try_for_each(verifying::verdict))?;
    if is_in_place {
        // What the refusals suggest would need the model as it was.
        progress.suspend(|| target.iter().try_for_each(|target| target::keep_if_refused(target, &model)))?;
    }
    let written = args.gate.write(&model, &destination, &progress, reports)?;
    drop(progress);
    notes.extend_from_slice(&written.notes);

    if !args.quiet {
        let (signatures, bytes) = (&model.signature_keys(), [model.source_size(), written.bytes]);
        let default_outputs = (args.names.fetch.is_empty() && signatures.is_empty()).then_some(&*outputs);
        terminal::to_stderr(
            &Summary { report: &report, notes: &notes, signatures, default_outputs, bytes }.to_string(),
        );
        verification.iter().for_each(verifying::print);
        args.gate.print_ending();
    }
    terminal::to_stderr(&answers);
    let verdict = target.map_or(Ok(()), |target| target::list_refusals(&target, &model));
    // The process is about to end, which frees a large graph far sooner than its destructors would.
    std::mem::forget(model);
    verdict
}

/// Freezing a SavedModel in place deletes its checkpoint, which is a loss unless those are the weights that it froze.
fn check_freezes_own_weights(model: &Path, checkpoint: Option<&Path>) -> Result<(), Failure> {
    let (Some(folder), Some(checkpoint)) = (folder_of_model(model), checkpoint) else { return Ok(()) };
    let own = folder.join("variables/variables.index");
    if own.is_file() && !files_of_checkpoint(checkpoint).iter().any(|file| Places::are_same(file, &own)) {
        return Err(Failure::Input(format!(
            "cannot freeze {model:?} in place with --checkpoint, since its own weights would be lost; give a new name"
        )));
    }
    Ok(())
}
