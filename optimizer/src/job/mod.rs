//! The whole of `grapline optimize` as one call.

mod benchmark;
mod dumps;
mod gate;
mod precision;
mod report;
mod report_files;
mod rules;
mod run;
mod setup;
mod verification;

use std::{num::NonZero, path::PathBuf, time::Duration};

use grapline_support::with_threads;
use serde::{Deserialize, Serialize};

use self::run::Run;
pub use self::{
    gate::Gate,
    report::{JobEvent, JobReport, Phase},
};
use crate::{Failure, Format, Numerics, Precision, Registry, WeightFormat};

/// The options for optimizing one model. Each field corresponds to the `grapline optimize` flag of the same name, and
/// messages refer to it by that flag.
///
/// A job has its own threads and warnings, so several may run concurrently.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Job {
    /// Like `output` and `checkpoint`, it may be an `s3://` or `gs://` URL.
    pub model: PathBuf,
    /// Required, except in a dry run.
    pub output: Option<PathBuf>,
    pub format: Option<Format>,
    pub op_defs: Vec<PathBuf>,
    pub threads: Option<NonZero<usize>>,

    pub fetch: Vec<String>,
    pub feed: Vec<String>,
    pub keep: Vec<String>,

    pub freeze: bool,
    pub embed_weights: bool,
    pub checkpoint: Option<PathBuf>,
    pub tags: Vec<String>,
    pub signature: Vec<String>,
    pub target: Option<PathBuf>,
    pub warm_up: bool,

    pub bind: Vec<String>,
    pub input: Vec<String>,
    pub rename: Vec<String>,
    pub clear_devices: bool,
    pub set_device: Option<String>,
    pub strip_default_attrs: bool,
    pub strip_debug_info: bool,
    pub store_weights: Option<WeightFormat>,
    pub precision: Option<Precision>,
    pub max_error: Option<f64>,
    pub keep_float: Vec<String>,

    pub config: Option<PathBuf>,
    pub rules: Vec<PathBuf>,
    pub set: Vec<String>,
    pub passes: Option<Vec<String>>,
    pub skip: Vec<String>,
    pub numerics: Option<Numerics>,
    pub fixed_batch: bool,
    pub keep_going: bool,

    /// Libraries or folders, each with an optional name for its optimizer.
    pub plugin: Vec<(Option<String>, PathBuf)>,
    pub plugin_option: Vec<String>,
    pub plugin_timeout: Option<Duration>,
    pub device: Option<String>,
    pub tensorflow: Option<PathBuf>,

    pub report: Vec<PathBuf>,
    pub dry_run: bool,
    pub deny_warnings: bool,

    pub verify: bool,
    /// `.npz` files, and `.npy` files with the name of the input that they feed.
    pub inputs: Vec<(Option<String>, PathBuf)>,
    pub seed: Option<u64>,
    pub init: Vec<String>,
    pub runs: Option<NonZero<usize>>,
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
    pub outputs_only: bool,
    pub bench: bool,

    pub explain: Vec<String>,
    pub dump_dir: Option<PathBuf>,
    pub stop_after: Option<u64>,

    /// Not a flag: the `grapline` executable that hosts plugins. By default it is looked for on the `PATH`.
    pub plugin_host: Option<PathBuf>,
    /// Not a flag: the command line, for reports to quote.
    pub arguments: Vec<String>,
    /// Not a flag: the value of `GITHUB_STEP_SUMMARY`. A report at that path is appended to the file.
    pub step_summary: Option<PathBuf>,
}

impl Job {
    pub fn new(model: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self { model: model.into(), output: Some(output.into()), ..Self::default() }
    }

    /// Reads, edits, freezes, optimizes, verifies and writes the model, in a thread pool of its own. Returns a report
    /// even on failure.
    ///
    /// `registry` creates the passes, as `grapline_passes::registry` does.
    pub fn run(
        &self,
        registry: impl FnOnce() -> Registry + Send,
        mut observer: impl FnMut(JobEvent) + Send,
    ) -> JobReport {
        with_threads(self.threads, || Run::new(self, &mut observer).complete(registry(), None))
    }

    /// Like [`Self::run`], but nothing is written unless the target and the `gate` accept the result.
    #[doc(hidden)]
    pub fn run_gated(
        &self,
        registry: impl FnOnce() -> Registry + Send,
        mut observer: impl FnMut(JobEvent) + Send,
        gate: Gate,
    ) -> JobReport {
        with_threads(self.threads, || Run::new(self, &mut observer).complete(registry(), Some(gate)))
    }

    /// The effective config as YAML, with the pass schedule in a leading comment. No model is read.
    pub fn describe_config(&self, registry: Registry, mut observer: impl FnMut(JobEvent)) -> Result<String, Failure> {
        let mut run = Run::new(self, &mut observer);
        let setup = run.set_up(registry)?;
        run.check_warnings()?;
        let passes = setup.pipeline.schedule().map(|(pass, numerics)| format!("#   {pass} ({numerics})\n"));
        let passes: String = passes.collect();
        let heading = if passes.is_empty() { "No pass runs." } else { "The passes of each round, and their numerics:" };
        Ok(format!("# {heading}\n{passes}{}", setup.config.to_yaml()))
    }
}
