//! What the two processes say to each other. Graphs go beside these messages, as attachments.

use std::ops::Range;

use grapline_support::os::Splice;
use serde::{Deserialize, Serialize};

/// The first argument of the child process. The library follows it, and then any folder of TensorFlow's.
pub const HOST_ARGUMENT: &str = concat!("--host-plugin-for-", env!("CARGO_PKG_VERSION"));

/// The two functions by which a library may register.
pub const INIT_GRAPH: &str = "TF_InitGraph";
pub const INIT_PLUGIN: &str = "Grapline_InitPlugin_v1";

/// The child's first message. If it has loaded TensorFlow, the `OpList` of that is attached.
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
    /// That of the library's file, if it registers as it does for TensorFlow.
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
    /// Holds for the graphs that follow, and has no reply. Attached: a `GraphDef` with the model's functions, and an
    /// `OpList` with its custom ops.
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
    /// The very bytes came back, or the status was `ABORTED`.
    Unchanged,
    /// Attached: the nodes of the result.
    Rewritten {
        /// Large attrs that are left out, being just as they were, each after the name of its node.
        omitted: Vec<(String, String)>,
        /// What is mapped in the child, in ascending order.
        memory: Vec<Range<u64>>,
    },
    Failed(String),
}
