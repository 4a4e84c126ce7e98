//! Reads the files that people type. It needs nothing of TensorFlow's, so that a build script can use it.

mod suggest;
pub mod tree;
pub mod versioned;

pub use suggest::did_you_mean;
