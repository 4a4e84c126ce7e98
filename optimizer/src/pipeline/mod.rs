//! Passes, and the order in which they run.

mod opencv;
mod parameters;
mod pass;
mod plugins;
mod registry;
mod report;
mod rounds;
mod run;
mod schedule;
mod trace;
mod verify;

pub(crate) use opencv::HeldBack;
pub use parameters::Parameters;
pub use pass::{GraphOptimizer, Numerics, PassContext, PassError};
pub use registry::{Pass, Registry, RuleInfo};
pub use report::{OpCounts, PassReport, Report, Stop};
pub use run::{Event, Pipeline, PipelineError};
pub(crate) use trace::Trace;
pub use trace::{Explanation, Rewrite};
