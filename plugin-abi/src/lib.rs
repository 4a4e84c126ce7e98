//! Graph optimizer plugins that run in grapline and in TensorFlow.
//!
//! Implement [`Optimizer`], and call [`export_optimizers!`] in a `cdylib`. [`sys`] has the C types beneath.
//!
//! ```
//! use grapline_plugin_abi::{Graph, Item, Optimizer, Parameters, Result, export_optimizers};
//!
//! struct AddV2;
//!
//! impl Optimizer for AddV2 {
//!     const NAME: &str = "add_v2";
//!
//!     fn new(_: &Parameters) -> Result<Self> {
//!         Ok(Self)
//!     }
//!
//!     fn optimize(&mut self, graph: &mut Graph, _: &Item) -> Result<()> {
//!         graph.nodes.iter_mut().filter(|node| node.op == "Add").for_each(|node| node.op = "AddV2".into());
//!         Ok(())
//!     }
//! }
//!
//! export_optimizers!(AddV2);
//! ```

#[cfg(feature = "scaffold")]
#[doc(hidden)]
pub mod scaffold;
#[cfg(unix)]
mod sdk;
pub mod sys;

#[cfg(unix)]
pub use sdk::*;
