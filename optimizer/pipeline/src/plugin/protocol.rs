//! The messages between grapline and a plugin's host process. Graphs are sent separately, as attachments.

use std::ops::Range;

use grapline_support::os::Splice;
use serde::{Deserialize, Serialize};

/// The first argument of the child process. The library follows it, and then the TensorFlow folder, if any.
pub const HOST_ARGUMENT: &str = concat!("--host-plugin-for-", env!("CARGO_PKG_VERSION"));

/// The two functions by which a library may register.
pub const INIT_GRAPH: &str = "TF_InitGraph";
pub const INIT_PLUGIN: &str = "Grapline_InitPlugin_v1";

/// The child's first message. If it has loaded TensorFlow, that TensorFlow's `OpList` is attached.
#[derive(Debug, Serialize, Deserialize)]
pub enum Greeting {
    Loaded(Registration),
    Unloadable(String),
    Failed(String),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub optimizers: Vec<OptimizerInfo>,
    pub tensorflow_version: Option<String>,
}

/// One optimizer that a library registers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OptimizerInfo {
    /// Taken from the library's file name if it registers through `TF_InitGraph`.
    pub name: String,
    pub device_type: String,
    /// The passes that it turns off.
    pub vetoes: Vec<String>,
    pub takes_parameters: bool,
    /// It has a `create_func` and no `destroy_func`, which the header forbids and TensorFlow tolerates.
    pub lacks_destroy: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Sets the context for the graphs that follow, and has no reply. Attached: a `GraphDef` with the model's
    /// functions, and an `OpList` with its custom ops.
    Begin,
    /// Attached: the `GraphDef`, and the file that fills its holes.
    Optimize(Task, Vec<Splice>),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Task {
    pub optimizer: usize,
    /// A `CustomGraphOptimizer`.
    pub parameters: Vec<u8>,
    pub preserved: Vec<String>,
    pub fetches: Vec<String>,
    pub feeds: Vec<String>,
    /// The `_Arg` nodes whose rank is the same in every call, with -1 for each size that is not.
    pub argument_shapes: Vec<(String, Vec<i64>)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// The plugin returned its input bytes, or the status was `ABORTED`.
    Unchanged,
    /// Attached: the nodes of the result.
    Rewritten {
        /// The node and attr names of large attrs that are omitted because they are unchanged.
        omitted: Vec<(String, String)>,
        /// The child's mapped address ranges, in ascending order.
        memory: Vec<Range<u64>>,
    },
    Failed(String),
}
