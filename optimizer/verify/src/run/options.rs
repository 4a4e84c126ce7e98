//! Options and errors for running a model.

use std::path::PathBuf;

use grapline_model::Interface;
use grapline_pipeline::PluginOptions;

/// How a model is loaded, what is asked of it, and which engine runs it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// The outputs, unless they are a signature's, and the tensors that may be fed.
    pub interface: Interface,
    /// The values of variables, in place of a SavedModel's own.
    pub checkpoint: Option<PathBuf>,
    /// Ops to run once, first. By default the model's init op is run, or else initializers are guessed.
    pub initializers: Vec<String>,
    /// `.npz` files, and `.npy` files with the name of their input. Missing inputs are generated.
    pub inputs: Vec<(Option<String>, PathBuf)>,
    pub seed: u64,
    /// If this names a TensorFlow, that runs the model, in a child process.
    pub hosting: Option<PluginOptions>,
    /// Libraries with kernels for that TensorFlow.
    pub plugins: Vec<PathBuf>,
}

/// Why a model was not run.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// A name, a file or an option is wrong.
    #[error("{0}")]
    Usage(String),
    /// The engine lacks an op, or the model fails on all the inputs that were tried.
    #[error("{0}")]
    Unrunnable(String),
}

#[doc(hidden)]
impl From<String> for RunError {
    fn from(message: String) -> Self {
        Self::Usage(message)
    }
}
