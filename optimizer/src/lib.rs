//! The engine of grapline. It knows no pass by name.

mod config;
#[doc(hidden)]
pub mod human;
mod model;
mod pipeline;
#[doc(hidden)]
pub mod plugin;
#[doc(hidden)]
pub mod rewrite;
#[doc(hidden)]
pub mod run;
mod target;
mod verify;

#[doc(hidden)]
pub use {grapline_eval as eval, grapline_ir as ir, grapline_proto as proto, grapline_shapes as shapes};

pub use config::{Config, ConfigError};
#[doc(hidden)]
pub use grapline_proto::did_you_mean;
pub use model::{
    Destination, FileError, Format, FreezeError, FreezeOptions, Interface, InterfaceError, Location, Model,
    ReadOptions, Written, convert, inspection,
};
pub use model::{Finish, Finished, Surgery, SurgeryError, WeightFormat};
#[doc(hidden)]
pub use model::{OutputFile, check, diff};
pub use pipeline::{
    Event, Explanation, GraphOptimizer, Numerics, OpCounts, Parameters, Pass, PassContext, PassError, PassReport,
    Pipeline, PipelineError, Registry, Report, Rewrite, RuleInfo, Stop,
};
#[doc(inline)]
pub use plugin::{OptimizerInfo, Plugin, PluginCheck, PluginError, PluginOptions, SampleRun};
#[doc(inline)]
pub use run::{RunError, RunOptions};
pub use target::{Refusal, Target};
pub use verify::{Outcome, OutputError, Stage, Verification, Verifier, VerifyOptions};
