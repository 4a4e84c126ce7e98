//! The flags that say which passes run, and how.

use std::path::PathBuf;

use clap::ValueEnum;
use grapline_optimizer::{Job, Numerics};

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Pipeline (flags override the config file)")]
pub struct PipelineOptions {
    /// A RewriterConfig, or a ConfigProto that holds one: YAML, JSON, text proto or binary
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A YAML file of your own rules, which are tried before the built-in ones. May be repeated
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// Set one field of the config, such as remapping=ON. May be repeated
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
    /// Run only these passes, in this order. `grapline passes` lists them
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Option<Vec<String>>,
    /// Turn off a pass or a rule. May be repeated
    #[arg(long, value_name = "PASS|RULE", value_delimiter = ',')]
    skip: Vec<String>,
    /// How much float results may change [default: safe]
    #[arg(long, value_enum, value_name = "LEVEL", ignore_case = true)]
    numerics: Option<Level>,
    /// Rely on the batch size that inputs declare. Feeding another size may then give wrong results
    #[arg(long)]
    fixed_batch: bool,
    /// If a pass fails, undo it, warn, and continue without it
    #[arg(long)]
    keep_going: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Level {
    /// Bit-identical results
    Exact,
    /// Also rounding differences from folding constants and scales
    Safe,
    /// Also the usual fast-math identities
    Fast,
}

impl From<Level> for Numerics {
    fn from(level: Level) -> Self {
        match level {
            Level::Exact => Self::Exact,
            Level::Safe => Self::Safe,
            Level::Fast => Self::Fast,
        }
    }
}

impl PipelineOptions {
    pub fn apply(self, job: &mut Job) {
        (job.config, job.set, job.passes, job.skip) = (self.config, self.set, self.passes, self.skip);
        (job.rules, job.numerics) = (self.rules, self.numerics.map(Into::into));
        (job.fixed_batch, job.keep_going) = (self.fixed_batch, self.keep_going);
    }
}
