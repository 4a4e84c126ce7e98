//! The engine of grapline. It knows no pass by name.

mod model;
mod pipeline;

#[doc(hidden)]
pub use {grapline_eval as eval, grapline_ir as ir, grapline_proto as proto, grapline_shapes as shapes};

#[doc(hidden)]
pub use grapline_proto::did_you_mean;
pub use model::{Destination, FileError, Format, Location, Model, ReadOptions, Written};
pub use pipeline::{GraphOptimizer, Numerics, PassContext, PassError};
