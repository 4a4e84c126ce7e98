//! Runs whole models without TensorFlow: control flow, calls and state around the kernels of `grapline-eval`.
//!
//! A [`Session`] works like TensorFlow's. To load a SavedModel, give it [`Files`], run the saver's restore op with any
//! string fed as the file name, and then run the init op with the asset paths fed.

mod cache;
mod coverage;
mod datum;
mod error;
mod executor;
mod observer;
mod ops;
mod plan;
mod schedule;
mod session;

pub use cache::KernelCache;
pub use coverage::{MissingKernel, supports};
pub use error::{ErrorKind, RunError};
pub use observer::{NodeRef, Observer};
pub use session::{Files, Limits, Session, Work};
