//! The JSON of a report, which `docs/report.schema.json` describes.
//!
//! Fields may be added; any other change needs a new `SCHEMA_VERSION`.

use std::collections::BTreeMap;

use grapline_inspect::diff::Tally;
use grapline_model::{Format, OpCounts};
use grapline_pipeline::{PassReport, Stop};
use grapline_target::Refusal;
use grapline_verify::{Benchmark, PrecisionReport, Verification};
use serde::Serialize;

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Default, Serialize)]
pub struct Document {
    pub schema_version: u32,
    pub grapline_version: &'static str,
    pub arguments: Vec<String>,
    pub outcome: Outcome,
    pub exit_code: u8,
    pub error: Option<String>,
    pub dry_run: bool,
    pub seconds: f64,
    pub input: File,
    pub checkpoint: Vec<File>,
    pub output: File,
    pub output_written: bool,
    pub config: Option<serde_json::Value>,
    pub fetches: Vec<String>,
    pub signatures: Vec<String>,
    pub before: Option<Size>,
    pub after: Option<Size>,
    pub changes: Option<Changes>,
    pub rounds: Option<u32>,
    pub stop: Option<Stop>,
    pub passes: Vec<Pass>,
    pub plugins: Vec<Plugin>,
    pub rule_files: Vec<File>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub target: Option<Target>,
    pub precision: Option<PrecisionReport>,
    pub verification: Option<Verification>,
    pub benchmark: Option<Benchmark>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Success,
    Finding,
    #[default]
    Failure,
}

impl Outcome {
    pub fn of(exit_code: u8) -> Self {
        match exit_code {
            0 => Self::Success,
            1 => Self::Finding,
            _ => Self::Failure,
        }
    }
}

#[derive(Default, Serialize)]
pub struct File {
    pub path: Option<String>,
    pub format: Option<Format>,
    pub bytes: Option<u64>,
    pub sha256: Option<String>,
}

#[derive(Serialize)]
pub struct Size {
    pub nodes: u64,
    pub nodes_in_functions: u64,
    pub functions: u64,
    pub bytes: Option<u64>,
    pub ops: BTreeMap<String, u64>,
}

impl Size {
    pub fn new(counts: &OpCounts, bytes: Option<u64>) -> Self {
        Self {
            nodes: counts.total(),
            nodes_in_functions: counts.in_functions.values().sum::<usize>() as u64,
            functions: counts.function_count as u64,
            bytes,
            ops: counts.by_op().into_iter().map(|(op, count)| (op.to_owned(), count)).collect(),
        }
    }
}

#[derive(Serialize)]
pub struct Changes {
    pub nodes: Tally,
    pub functions: Tally,
    pub signatures: Tally,
}

#[derive(Serialize)]
pub struct Pass {
    pub name: String,
    pub is_plugin: bool,
    pub runs: u32,
    pub changes: u64,
    pub seconds: f64,
    pub failure: Option<String>,
    pub rules: Vec<Rule>,
}

#[derive(Serialize)]
pub struct Rule {
    pub name: &'static str,
    pub changes: u64,
    pub seconds: Option<f64>,
}

impl Pass {
    pub fn new(pass: &PassReport, is_plugin: bool) -> Self {
        let mut changes: BTreeMap<_, _> = pass.rule_times.keys().map(|&rule| (rule, 0)).collect();
        changes.extend(&pass.changes);
        let seconds = |name| pass.rule_times.get(name).map(|time| time.as_secs_f64());
        Self {
            name: pass.name.clone(),
            is_plugin,
            runs: pass.runs,
            changes: changes.values().sum(),
            seconds: pass.time.as_secs_f64(),
            failure: pass.failure.clone(),
            rules: changes.into_iter().map(|(name, changes)| Rule { name, changes, seconds: seconds(name) }).collect(),
        }
    }
}

#[derive(Serialize)]
pub struct Plugin {
    pub library: File,
    pub tensorflow_version: Option<String>,
    pub optimizers: Vec<String>,
}

#[derive(Serialize)]
pub struct Target {
    pub name: String,
    pub refusals: Vec<Refusal>,
}
