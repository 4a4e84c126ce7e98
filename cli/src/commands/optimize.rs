//! `grapline optimize`.

use std::{env, ffi::OsString, num::NonZero, path::PathBuf};

use grapline_optimizer::{Failure, Job, JobReport, Outcome};

use crate::{
    flags::{
        comparing::Comparing,
        files::{OpDefs, OutputFormat, Selection, TargetOption},
        names::Names,
        pipeline::PipelineOptions,
        plugins::Plugins,
        precision::PrecisionOptions,
        running::Feeding,
        surgery::SurgeryOptions,
    },
    ui::{benchmark, explanations, progress::Progress, summary::Summary, terminal, verification},
};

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
#[command(group = clap::ArgGroup::new("weight_users").args(["freeze", "verify", "bench"]).multiple(true))]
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
    /// The maximum number of threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// Print warnings and errors only
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    names: Names,
    #[command(flatten)]
    deploy: Deploy,
    #[command(flatten)]
    surgery: SurgeryOptions,
    #[command(flatten)]
    precision: PrecisionOptions,
    #[command(flatten)]
    pipeline: PipelineOptions,
    /// Print the effective config and its pass schedule, and exit
    #[arg(long)]
    print_config: bool,
    #[command(flatten)]
    plugins: Plugins,
    #[command(flatten)]
    ci: Ci,
    #[command(flatten)]
    verification: VerifyFlags,
    #[command(flatten)]
    debugging: Debugging,
}

#[derive(clap::Args)]
#[command(next_help_heading = "SavedModels and deployment")]
struct Deploy {
    /// Turn variables into constants, and drop everything that serving does not need
    #[arg(long)]
    freeze: bool,
    /// Keep a frozen folder's large weights in saved_model.pb instead of a checkpoint. It then starts slower
    #[arg(long)]
    embed_weights: bool,
    /// The weights to freeze or verify with: a checkpoint's prefix or folder [default: a SavedModel's own]
    #[arg(long, value_name = "PREFIX", requires = "weight_users")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    target: TargetOption,
    /// Write warm-up requests for TensorFlow Serving, from --inputs or made-up ones
    #[arg(long)]
    warm_up: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "CI")]
struct Ci {
    /// Write a report, even if the run fails: NAME.json, NAME.md, NAME.html, NAME.xml or $GITHUB_STEP_SUMMARY. May be repeated
    #[arg(long, value_name = "FILE", conflicts_with = "print_config")]
    report: Vec<PathBuf>,
    /// Do everything except write the model; -o is then optional
    #[arg(long)]
    dry_run: bool,
    /// After any warning, write no model and exit with 1
    #[arg(long)]
    deny_warnings: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Verification and speed")]
struct VerifyFlags {
    /// Run the original and the optimized model, and write nothing unless they agree. With --tensorflow, run them in it
    #[arg(long)]
    verify: bool,
    /// Measure how fast both start and run in the --tensorflow, as `grapline bench` does
    #[arg(long)]
    bench: bool,
    #[command(flatten)]
    feeding: Feeding,
    #[command(flatten)]
    comparing: Comparing,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Debugging")]
struct Debugging {
    /// Show which rules removed or changed this node, or why they did not apply. May be repeated
    #[arg(long, value_name = "NODE")]
    explain: Vec<String>,
    /// Write the graph into this folder after each run of a pass that changes it
    #[arg(long, value_name = "DIR")]
    dump_dir: Option<PathBuf>,
    /// Stop after this many rewrites, and name the last
    #[arg(long, value_name = "N")]
    stop_after: Option<u64>,
}

impl From<Args> for Job {
    fn from(args: Args) -> Self {
        let Args {
            names, deploy, ci, verification: VerifyFlags { verify, bench, feeding, comparing }, debugging, ..
        } = args;
        let mut job = Self::default();
        (job.model, job.output, job.format) = (args.model.unwrap_or_default(), args.output, args.format.format());
        (job.op_defs, job.threads) = (args.op_defs.op_defs, args.threads);
        (job.fetch, job.feed, job.keep) = (names.fetch, names.feed, names.keep);
        (job.freeze, job.checkpoint, job.target) = (deploy.freeze, deploy.checkpoint, deploy.target.target);
        (job.tags, job.signature) = (deploy.selection.tags, deploy.selection.signature);
        (job.embed_weights, job.warm_up) = (deploy.embed_weights, deploy.warm_up);
        args.surgery.apply(&mut job);
        args.precision.apply(&mut job);
        args.pipeline.apply(&mut job);
        args.plugins.apply(&mut job);
        (job.report, job.dry_run, job.deny_warnings) = (ci.report, ci.dry_run, ci.deny_warnings);
        (job.verify, job.bench, job.inputs) = (verify, bench, feeding.inputs());
        (job.seed, job.init) = (feeding.seed, feeding.init);
        (job.runs, job.outputs_only) = (comparing.runs, comparing.outputs_only);
        (job.rtol, job.atol) = (comparing.rtol, comparing.atol);
        (job.explain, job.dump_dir, job.stop_after) = (debugging.explain, debugging.dump_dir, debugging.stop_after);
        job.arguments = env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
        job.step_summary = env::var_os("GITHUB_STEP_SUMMARY").map(PathBuf::from);
        job
    }
}

/// For arguments that came from keys, and not from this process's command line.
pub fn job_for(args: Args, words: &[OsString]) -> Job {
    let mut job = Job::from(args);
    job.arguments =
        ["optimize".to_owned()].into_iter().chain(words.iter().map(|it| it.to_string_lossy().into_owned())).collect();
    job
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (prints_config, is_quiet, job) = (args.print_config, args.quiet, Job::from(args));
    let progress = Progress::start(is_quiet || prints_config);
    if prints_config {
        return terminal::to_stdout(
            &job.describe_config(grapline_passes::registry(), |event| progress.observe(event))?,
        );
    }
    let mut report = job.run(grapline_passes::registry, |event| progress.observe(event));
    drop(progress);
    print(&job, &report, is_quiet);
    let failure = report.failure.take();
    // The process is about to exit, which frees a large graph much faster than its destructors would.
    std::mem::forget(report);
    failure.map_or(Ok(()), Err)
}

fn print(job: &Job, report: &JobReport, is_quiet: bool) {
    if let JobReport { written: Some(written), pipeline: Some(passes), model: Some(model), notes, .. } = report {
        if !is_quiet {
            let (signatures, bytes) =
                (&model.signature_keys(), [model.source_size(), written.bytes + written.checkpoint_bytes]);
            let default_outputs = (job.fetch.is_empty() && signatures.is_empty()).then_some(&*report.outputs);
            terminal::to_stderr(&Summary { report: passes, notes, signatures, default_outputs, bytes }.to_string());
            report.verification.iter().for_each(|it| terminal::to_stderr(&format!("\n{}", verification::summary(it))));
            report.benchmark.iter().for_each(|it| terminal::to_stderr(&format!("\n{}", benchmark::summary(it))));
            terminal::to_stderr(if job.dry_run { "\nNo model was written (--dry-run).\n" } else { "" });
        }
        terminal::to_stderr(&explanations::answers(passes, model, job.stop_after));
    }
    let failed = report.verification.iter().filter(|it| it.outcome != Outcome::Passed);
    failed.for_each(|it| terminal::to_stderr(&verification::summary(it)));
    if !report.refusals.is_empty() {
        let lines = report.refusals.iter().map(|it| format!("  {}\n", terminal::escape(&it.to_string())));
        terminal::to_stderr(&format!("\n{}", lines.collect::<String>()));
    }
    report.report_errors.iter().for_each(|error| terminal::error(error));
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::{CommandFactory, Parser};
    use serde_json::{Map, Value};

    use super::*;

    #[derive(Parser)]
    struct Optimize {
        #[command(flatten)]
        args: Args,
    }

    fn job_fields(command_line: &str) -> Map<String, Value> {
        let job = Job::from(Optimize::try_parse_from(command_line.split_whitespace()).unwrap().args);
        serde_json::from_value(serde_json::to_value(job).unwrap()).unwrap()
    }

    #[test]
    fn each_flag_sets_the_job_field_of_its_name_and_no_other() {
        assert_eq!(job_fields("optimize in -o out")["model"], "in");
        let mut without_flag = BTreeSet::from_iter(job_fields("optimize in -o out").into_iter().map(|(name, _)| name));
        for argument in Optimize::command().get_arguments() {
            let Some(flag) = argument.get_long().filter(|flag| !["quiet", "print-config", "help"].contains(flag))
            else {
                continue;
            };
            let base = match flag {
                "output" => "optimize in --dry-run",
                "checkpoint" => "optimize in -o out --freeze",
                _ => "optimize in -o out",
            };
            let choices = argument.get_possible_values();
            let value = choices.first().map_or("7", |choice| choice.get_name());
            let value = if argument.get_action().takes_values() { value } else { "" };
            let (before, after) = (job_fields(base), job_fields(&format!("{base} --{flag} {value}")));
            let changed = Vec::from_iter(after.keys().filter(|&name| before[name] != after[name]));
            assert_eq!(changed, [&flag.replace('-', "_")], "--{flag}");
            without_flag.remove(changed[0]);
        }
        assert_eq!(Vec::from_iter(without_flag), ["arguments", "model", "plugin_host", "step_summary"]);
    }
}
