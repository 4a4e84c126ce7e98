//! `grapline check`.

use std::{env, fmt::Write, path::PathBuf, time::Instant};

use grapline_inspect::check::{Check, Finding, Policy, Size, parse_growth, parse_size};
use grapline_model::Places;
use grapline_optimizer::{Failure, Interface, Job, JobEvent, Model, Pipeline, ReadOptions, Target};
use grapline_report::{CheckReport, Content, ReportFile};
use grapline_rules::Rules;
use grapline_support::paths::without_credentials;

use crate::{
    checking::{Baseline, check_alone},
    flags::{
        files::{OpDefs, Selection, TargetOption},
        names::Names,
        pipeline::PipelineOptions,
    },
    reading::{Inputs, with_inputs},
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
  grapline check model.pb --policy policy.yaml
  grapline check export/2 --baseline export/1 --compatible --max-growth 5%")]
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
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Write a report: NAME.json, NAME.md, NAME.html, NAME.xml or $GITHUB_STEP_SUMMARY. May be repeated
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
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
    /// The model that this one replaces, for --compatible and --max-growth
    #[arg(long, value_name = "MODEL")]
    baseline: Option<PathBuf>,
    /// No caller of the baseline may break: its signatures, inputs and outputs must still serve
    #[arg(long)]
    compatible: bool,
    /// How much larger than the baseline it may be, in ops and in bytes, such as 5%
    #[arg(long, value_name = "PERCENT", value_parser = parse_growth)]
    max_growth: Option<f64>,
}

impl PolicyOptions {
    fn load(&self) -> Result<Policy, Failure> {
        let mut policy = self.policy.as_ref().map(|file| Policy::read(&file.into())).transpose()?.unwrap_or_default();
        policy.target = self.target.target.as_ref().map(Target::load).transpose()?.or(policy.target);
        policy.banned_ops.extend(self.ban.iter().map(|op| op.trim().to_owned()));
        policy.max_ops = self.max_ops.or(policy.max_ops);
        policy.max_bytes = self.max_bytes.or(policy.max_bytes);
        policy.is_optimized |= self.optimized;
        policy.baseline = self.baseline.clone().or(policy.baseline);
        policy.is_compatible |= self.compatible;
        policy.max_growth = self.max_growth.or(policy.max_growth);
        match (policy.needs_baseline(), policy.baseline.is_some()) {
            (true, false) => Err(Failure::Input(
                "--compatible and --max-growth, or their keys in the policy, need --baseline".to_owned(),
            )),
            (false, true) => Err(Failure::Input("--baseline needs --compatible or --max-growth".to_owned())),
            _ => Ok(policy),
        }
    }
}

/// What a check found, as far as it got.
#[derive(Default)]
pub struct Checked {
    check: Check,
    /// The model's and the baseline's.
    sizes: [Option<Size>; 2],
    pub json: String,
    pub failure: Option<Failure>,
}

impl Checked {
    fn size_text(&self) -> String {
        self.sizes[0]
            .map(|it| format!(" in {} and {}", counted(it.nodes, "op"), human_bytes(it.bytes)))
            .unwrap_or_default()
    }

    fn verdict(&self, denies_warnings: bool) -> Option<Failure> {
        let message = match (self.check.findings.len() as u64, self.check.warnings.len() as u64) {
            (findings @ 1.., _) => format!("{}{}", counted(findings, "finding"), self.size_text()),
            (_, warnings @ 1..) if denies_warnings => {
                format!("--deny-warnings is given, and the check had {}", counted(warnings, "warning"))
            }
            _ => return None,
        };
        Some(Failure::Finding(message))
    }
}

pub fn run(args: Args) -> Result<(), Failure> {
    let checked = check(&args)?;
    terminal::to_stdout(&if args.json { checked.json.clone() } else { listing(&checked.check.findings, args.all) })?;
    checked.check.warnings.iter().for_each(|warning| terminal::warning(warning));
    if checked.failure.is_none() {
        terminal::to_stderr(&format!("No findings{}.\n", checked.size_text()));
    }
    checked.failure.map_or(Ok(()), Err)
}

/// Checks the model and writes the reports. The error is that of a report's path.
pub fn check(args: &Args) -> Result<Checked, Failure> {
    let (started, policy, mut job) = (Instant::now(), args.policy.load(), Job::default());
    args.pipeline.clone().apply(&mut job);
    let reports = report_files(args, policy.as_ref().ok(), &job)?;
    let mut checked = Checked::default();
    let outcome =
        policy.and_then(|policy| with_inputs(None, false, |inputs| examine(args, &policy, &job, inputs, &mut checked)));
    checked.failure = outcome.err().or_else(|| checked.verdict(args.deny_warnings));
    let (name, failure) = (without_credentials(&args.model.to_string_lossy()), checked.failure.as_ref());
    let failure = failure.map(|failure| (failure.exit_code(), failure.to_string()));
    let report = CheckReport::new(name, checked.sizes, &checked.check, failure, started.elapsed().as_secs_f64());
    let errors = Vec::from_iter(reports.iter().filter_map(|file| file.write(&report).err()));
    checked.json = report.json();
    checked.failure = checked.failure.or_else(|| errors.first().cloned().map(Failure::Input));
    Ok(checked)
}

fn report_files(args: &Args, policy: Option<&Policy>, job: &Job) -> Result<Vec<ReportFile>, Failure> {
    let of_policy =
        policy.iter().flat_map(|policy| &policy.files).chain(&args.policy.policy).chain(&args.policy.target.target);
    let others = of_policy.chain(&args.op_defs.op_defs).chain(&job.config).chain(&job.rules);
    let mut places = vec![Places::new(&args.model, args.checkpoint.as_deref(), others)];
    places.extend(policy.and_then(|policy| policy.baseline.as_ref()).map(|path| Places::new(path, None, [""; 0])));
    let step_summary = env::var_os("GITHUB_STEP_SUMMARY").map(PathBuf::from);
    let open = |path: &PathBuf| {
        let file = ReportFile::new(path, step_summary.as_deref()).map_err(Failure::Input)?;
        places.iter_mut().try_for_each(|places| places.take_for_file(path, "the report"))?;
        Ok(file)
    };
    args.report.iter().map(open).collect()
}

fn examine(args: &Args, policy: &Policy, job: &Job, inputs: &mut Inputs, checked: &mut Checked) -> Result<(), Failure> {
    let files = [Some(&args.model), args.policy.policy.as_ref(), job.config.as_ref(), policy.baseline.as_ref()];
    if files.into_iter().flatten().filter(|path| path.as_os_str() == "-").count() > 1 {
        return Err(Failure::Input("only one file can come from standard input".to_owned()));
    }
    let whole = args.op_defs.read_options()?;
    let options = args.selection.narrow(whole.clone());
    let pipeline = policy.is_optimized.then(|| pipeline(job, policy, &options)).transpose()?;
    let uses_fetches = policy.is_compatible || args.names.fetch.is_empty();
    let warnings = match &pipeline {
        Some(pipeline) => pipeline.warnings().to_vec(),
        None if uses_fetches
            && args.names.feed.is_empty()
            && args.names.keep.is_empty()
            && args.pipeline == PipelineOptions::default() =>
        {
            Vec::new()
        }
        None => vec!["--fetch, --feed, --keep and the pipeline flags are ignored without --optimized".to_owned()],
    };
    let checkpoint = inputs.checkpoint(&args.checkpoint)?;
    let checkpoint = checkpoint.as_deref();
    let path = inputs.model(&args.model)?;
    // A selected signature that the model has lost is a finding against the baseline, and no error of usage.
    let read =
        inputs.watch.read(&path, &options, checkpoint).or_else(|error| match policy.is_compatible && path != *"-" {
            true => inputs.watch.read(&path, &whole, checkpoint),
            false => Err(error),
        });
    match read {
        Ok(model) => {
            let size = *checked.sizes[0].insert(Size::of(&model, checkpoint));
            checked.check = check_alone(&model, checkpoint, policy)?;
            if let Some(path) = &policy.baseline {
                let baseline = Baseline::of(&inputs.read(path, &options, None)?, policy, &args.names.fetch)?;
                baseline.check(&mut checked.check, &model, size, policy);
                checked.sizes[1] = Some(baseline.size);
            }
            if let Some(pipeline) = pipeline {
                add_rewrites(&mut checked.check, model, pipeline, &args.names)?;
            }
        }
        Err(error) => checked.check = Check::of_unreadable(error)?,
    }
    let Check { findings, warnings: all, .. } = &mut checked.check;
    all.splice(..0, warnings);
    findings.sort_by_key(|finding| finding.topic);
    let messages = findings.iter_mut().map(|finding| &mut finding.message).chain(all);
    messages.for_each(|message| *message = inputs.staging.with_urls(message));
    Ok(inputs.watch.check_unchanged()?)
}

/// The passes that must find nothing to change.
fn pipeline(job: &Job, policy: &Policy, reading: &ReadOptions) -> Result<Pipeline, Failure> {
    let mut registry = grapline_passes::registry();
    if !job.rules.is_empty() {
        registry.register(Rules::load(&job.rules, &reading.custom_ops)?.into());
    }
    let mut config = job.to_config(&registry)?;
    policy.target.iter().for_each(|target| config.set_target(target.clone()));
    Ok(Pipeline::new(&registry, &config)?)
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
        _ = writeln!(text, "{BOLD}{}{BOLD:#}", group[0].topic.title());
        shown.iter().for_each(|finding| _ = writeln!(text, "  {}", escape(&finding.message)));
        if !rest.is_empty() {
            _ = writeln!(text, "  and {} more; --all lists them", human_count(rest.len() as u64));
        }
    }
    text
}
