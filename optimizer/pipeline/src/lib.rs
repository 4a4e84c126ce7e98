//! Passes, the config that picks them, and the order in which they run.

mod config;
mod opencv_guard;
mod parameters;
mod pipeline;
pub mod plugin;
mod registry;
mod report;
mod rounds;
mod rule_pass;
mod schedule;
mod structure_check;
mod user_rules;

pub use config::Config;
pub use parameters::Parameters;
pub use pipeline::{Event, Pipeline, PipelineError};
pub use plugin::{OptimizerInfo, Plugin, PluginError, PluginOptions};
pub use registry::{GraphOptimizer, Pass, PassRole, Registry, RuleInfo};
pub use report::{PassReport, Report, Stop};
pub use rule_pass::RulePass;
pub use user_rules::USER_RULES;
