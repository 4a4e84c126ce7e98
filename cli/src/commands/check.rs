//! `grapline check`.

use std::{fmt::Write, path::PathBuf};

use grapline_inspect::check::{Check, Finding, Policy, parse_size};
use grapline_model::InputWatch;
use grapline_optimizer::{Failure, Interface, Job, JobEvent, Model, Pipeline, Target};

use crate::{
    flags::{
        files::{OpDefs, Selection, TargetOption},
        names::Names,
        pipeline::PipelineOptions,
    },
    ui::{
        progress::Progress,
        terminal::{self, BOLD, counted, escape, human_bytes, human_count},
    },
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline check saved
  grapline check model.pb --target opencv --ban 'Print*,PyFunc' --max-ops 500 --max-bytes 20MB
  grapline check model.pb --optimized --fetch logits
  grapline check model.pb --policy policy.yaml")]
pub struct Args {
    /// A SavedModel folder, a GraphDef or a MetaGraphDef, binary or text; - reads standard input
    model: PathBuf,
    /// The weights to check: a checkpoint's prefix or folder [default: the model's own]
    #[arg(long, value_name = "PREFIX")]
    checkpoint: Option<PathBuf>,
    /// List every finding, not only the first few
    #[arg(long)]
    all: bool,
    /// Also exit with 1 if there are warnings
    #[arg(long)]
    deny_warnings: bool,
    #[command(flatten)]
    op_defs: OpDefs,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    policy: PolicyOptions,
    #[command(flatten)]
    names: Names,
    #[command(flatten)]
    pipeline: PipelineOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Policy (flags override the file, and --ban adds to it)")]
struct PolicyOptions {
    /// A YAML file with any of the settings below
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    target: TargetOption,
    /// Ops that the model must not contain; * and ? are wildcards. May be repeated
    #[arg(long, value_name = "OP", value_delimiter = ',')]
    ban: Vec<String>,
    /// The maximum number of nodes, including those in functions
    #[arg(long, value_name = "N")]
    max_ops: Option<u64>,
    /// The maximum size, including checkpoint and assets, such as 20MB or 64MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_bytes: Option<u64>,
    /// `grapline optimize`, with the flags below, must find nothing to change
    #[arg(long)]
    optimized: bool,
}

impl PolicyOptions {
    fn load(&self) -> Result<Policy, Failure> {
        let mut policy = self.policy.as_ref().map(|file| Policy::read(&file.into())).transpose()?.unwrap_or_default();
        policy.target = self.target.target.as_ref().map(Target::load).transpose()?.or(policy.target);
        policy.banned_ops.extend(self.ban.iter().map(|op| op.trim().to_owned()));
        policy.max_ops = self.max_ops.or(policy.max_ops);
        policy.max_bytes = self.max_bytes.or(policy.max_bytes);
        policy.is_optimized |= self.optimized;
        Ok(policy)
    }
}

pub fn run(args: Args, inputs: &InputWatch) -> Result<(), Failure> {
    let files = [Some(&args.model), args.policy.policy.as_ref(), args.pipeline.config.as_ref()];
    if files.into_iter().flatten().filter(|path| path.as_os_str() == "-").count() > 1 {
        return Err(Failure::Input("only one file can come from standard input".to_owned()));
    }
    let policy = args.policy.load()?;
    let pipeline = pipeline(&args, &policy)?;
    let warnings = match &pipeline {
        Some(pipeline) => pipeline.warnings().to_vec(),
        None if args.names == Names::default() && args.pipeline == PipelineOptions::default() => Vec::new(),
        None => vec!["--fetch, --feed, --keep and the pipeline flags are ignored without --optimized".to_owned()],
    };
    warnings.iter().for_each(|warning| terminal::warning(warning));
    let options = args.selection.narrow(args.op_defs.read_options()?);
    let (check, size) = match inputs.read(&args.model, &options, args.checkpoint.as_deref()) {
        Ok(model) => {
            let checkpoint = args.checkpoint.as_deref();
            let mut check = Check::of(&model, checkpoint, &policy)?;
            let (ops, bytes) = (model.op_counts().total(), model.total_size(checkpoint));
            if let Some(pipeline) = pipeline {
                add_rewrites(&mut check, model, pipeline, &args.names)?;
            }
            (check, format!(" in {} and {}", counted(ops, "op"), human_bytes(bytes)))
        }
        Err(error) => (Check::of_unreadable(error)?, String::new()),
    };
    inputs.check_unchanged()?;
    terminal::to_stdout(&listing(&check.findings, args.all))?;
    check.warnings.iter().for_each(|warning| terminal::warning(warning));
    match (check.findings.len() as u64, (warnings.len() + check.warnings.len()) as u64) {
        (findings @ 1.., _) => Err(Failure::Finding(format!("{}{size}", counted(findings, "finding")))),
        (_, warnings @ 1..) if args.deny_warnings => Err(Failure::Finding(format!(
            "--deny-warnings is given, and the check had {}",
            counted(warnings, "warning")
        ))),
        _ => {
            terminal::to_stderr(&format!("No findings{size}.\n"));
            Ok(())
        }
    }
}

/// The passes that must find nothing to change.
fn pipeline(args: &Args, policy: &Policy) -> Result<Option<Pipeline>, Failure> {
    if !policy.is_optimized {
        return Ok(None);
    }
    let (registry, mut job) = (grapline_passes::registry(), Job::default());
    args.pipeline.clone().apply(&mut job);
    let mut config = job.to_config(&registry)?;
    policy.target.iter().for_each(|target| config.set_target(target.clone()));
    Ok(Some(Pipeline::new(&registry, &config)?))
}

fn add_rewrites(check: &mut Check, mut model: Model, mut pipeline: Pipeline, names: &Names) -> Result<(), Failure> {
    model.preserve(&Interface::default().fetch(&names.fetch).feed(&names.feed).keep(&names.keep))?;
    let (progress, findings) = (Progress::start(false), check.findings.len());
    let guesses_outputs = names.fetch.is_empty() && model.signature_keys().is_empty();
    // Each run has its own budget for new constants, so a second run could fold what the first had no room for.
    model.analyses_mut().forbid_growth();
    let report = pipeline.run_observed(&mut model, |event| progress.observe(JobEvent::Pipeline(event)))?;
    check.add_rewrites(&report);
    if guesses_outputs && check.findings.len() > findings {
        check
            .warnings
            .push("every node that nothing reads was treated as an output; name the outputs with --fetch".into());
    }
    Ok(())
}

fn listing(findings: &[Finding], shows_all: bool) -> String {
    const SHOWN: usize = 10;
    let mut text = String::new();
    for group in findings.chunk_by(|a, b| a.topic == b.topic) {
        let (shown, rest) = group.split_at(if shows_all { group.len() } else { group.len().min(SHOWN) });
        _ = writeln!(text, "{BOLD}{:?}{BOLD:#}", group[0].topic);
        shown.iter().for_each(|finding| _ = writeln!(text, "  {}", escape(&finding.message)));
        if !rest.is_empty() {
            _ = writeln!(text, "  and {} more; --all lists them", human_count(rest.len() as u64));
        }
    }
    text
}
