//! Runs whole models without TensorFlow: control flow, calls and state around the kernels of `grapline-eval`.
//!
//! A [`Session`] works like TensorFlow's. To load a SavedModel, give it [`Files`], run the saver's restore op with any
//! string fed as the file name, and then run the init op with the asset paths fed.

mod coverage;
mod datum;
mod error;
mod executor;
mod ops;
mod plan;
mod schedule;
mod session;

pub use coverage::{MissingKernel, supports};
pub use error::{ErrorKind, RunError};
pub use session::{Files, Limits, Observer, Session};
