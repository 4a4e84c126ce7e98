//! The engine of grapline. It contains no passes: `grapline_passes::registry()` has the built-in ones.
//!
//! A [`Job`] is all of `grapline optimize` in one call. For single steps, read a [`Model`], say what must stay with an
//! [`Interface`], run the [`Pipeline`] that a [`Config`] asks for, and write the model.
//!
//! # A pass of your own
//!
//! A pass is a [`GraphOptimizer`]. It edits a `GraphDef`, with any protobuf library or, as here, with
//! `grapline_plugin_abi::Graph`.
//!
//! ```
//! use grapline_optimizer::{Config, Destination, GraphOptimizer, Interface, Model, Pass, PassContext, PassError};
//! use grapline_optimizer::{Pipeline, ReadOptions, Registry};
//! use grapline_plugin_abi::Graph;
//!
//! /// Leaves the placement of every node to TensorFlow.
//! struct ClearDevices;
//!
//! impl GraphOptimizer for ClearDevices {
//!     fn optimize(&mut self, model: &mut Model, context: &mut PassContext) -> Result<(), PassError> {
//!         let changed = model.edit_graph_def(|graph_def| {
//!             let mut graph = Graph::decode(graph_def)?;
//!             graph.nodes.iter_mut().for_each(|node| node.device.clear());
//!             Ok(graph.encode())
//!         })?;
//!         context.count("clear-device", changed);
//!         Ok(())
//!     }
//! }
//!
//! # let folder = tempfile::tempdir()?;
//! # let (input, output) = (folder.path().join("model.pbtxt"), folder.path().join("small.pb"));
//! # std::fs::write(&input, "node { name: 'y' op: 'NoOp' device: '/gpu:0' }")?;
//! let mut registry = Registry::new();
//! registry.register(Pass::new("clear_devices", "Clears every node's device.", || ClearDevices));
//! let config = Config::parse(b"custom_optimizers: [{name: clear_devices}]", &registry)?;
//!
//! let mut model = Model::read(&input.into(), &ReadOptions::default())?;
//! model.preserve(&Interface::default().fetch(["y"]))?;
//! let report = Pipeline::new(&registry, &config)?.run(&mut model)?;
//! assert_eq!(report.passes[0].changes["clear-device"], 1);
//! model.write(&Destination::new(output.into(), None)?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod failure;
mod job;

pub use failure::Failure;
pub use grapline_buckets::Transfer;
pub use grapline_model::{
    Destination, Finish, Finished, Format, FreezeError, FreezeOptions, Interface, InterfaceError, Model, OpCounts,
    ReadOptions, Surgery, SurgeryError, WeightFormat, Written,
};
pub use grapline_pipeline::{
    Config, Event, GraphOptimizer, Parameters, Pass, PassReport, Pipeline, PipelineError, Plugin, PluginError,
    PluginOptions, Registry, Report, RuleInfo, Stop,
};
pub use grapline_precision::Precision;
pub use grapline_rewrite::{Explanation, Numerics, PassContext, PassError, Rewrite};
pub use grapline_support::{ConfigError, FileError, Location};
pub use grapline_target::{Refusal, Target};
pub use grapline_verify::{
    Accuracy, BenchInput, BenchOptions, Benchmark, Coverage, FloatLayer, Latency, Measurement, OpTime, Outcome,
    OutputError, PrecisionReport, RunError, RunOptions, Side, Speedup, Verification, Verifier, VerifyOptions, bench,
};
#[doc(hidden)]
pub use job::Gate;
pub use job::{Job, JobEvent, JobReport, Phase};

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct LibraryPage;
