//! The messages exchanged with the child process that runs TensorFlow.

use std::{collections::BTreeMap, ffi::OsString, time::Duration};

use bytes::Bytes;
use grapline_ir::{Constant, Tensor};
use grapline_proto::wire;
use serde::{Deserialize, Serialize};

/// The first argument of the child process. TensorFlow's folder follows it, and then the plugins.
pub const ENGINE_ARGUMENT: &str = concat!("--host-tensorflow-for-", env!("CARGO_PKG_VERSION"));

/// The same, for [`Settings::Default`]. TensorFlow reads some of its settings only as it loads.
pub const DEFAULT_ENGINE_ARGUMENT: &str = concat!("--host-default-tensorflow-for-", env!("CARGO_PKG_VERSION"));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Settings {
    /// Grappler, oneDNN and TensorFlow's other rewrites are off.
    NoRewrites,
    /// As a model is deployed.
    Default,
}

/// The child's first message: TensorFlow's version, or why it does not load.
pub type Greeting = Result<String, String>;

/// The reply to each request except `Close`.
pub type Reply = Result<Cost, Status>;

/// What a request took in TensorFlow.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    /// Of the load, or of each run.
    pub seconds: Vec<f64>,
    /// The process's peak resident memory so far, beyond what TensorFlow took without a model.
    pub peak_bytes: u64,
    /// Of a profile: for each op, how often it ran and its seconds, in all the runs together.
    pub ops: BTreeMap<String, (u64, f64)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub code: i32,
    pub message: String,
}

/// Each carries a session id.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Attached: the `GraphDef`.
    Open(u32),
    /// Attached: the tensors to feed. The reply has the fetched tensors attached.
    Run(u32, Call),
    /// Opens a model as a server would. Attached: the `GraphDef`, unless a folder is named.
    Deploy(u32, Deployment),
    /// Attached: the tensors to feed. The call is made at least once.
    Repeat(u32, Call, Repetition),
    Close(u32),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Deployment {
    /// A SavedModel's folder and tags.
    pub saved_model: Option<(OsString, Vec<String>)>,
    /// Within an op, and between ops. TensorFlow chooses if it is 0.
    pub threads: usize,
    pub skips_grappler: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Repetition {
    pub duration: Duration,
    pub is_profiled: bool,
}

/// A tensor is a node's name and a port.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    pub feeds: Vec<(String, usize)>,
    pub fetches: Vec<(String, usize)>,
    pub targets: Vec<String>,
}

/// Encodes a message with one `TensorProto` for each tensor, in pieces.
pub fn encode_tensors(tensors: impl IntoIterator<Item = Tensor>) -> Vec<Bytes> {
    let mut pieces = Vec::new();
    for tensor in tensors {
        let (head, payload) = Constant::from(tensor).encode();
        let mut start = Vec::new();
        wire::put_header(&mut start, 1, head.len() + payload.len());
        start.extend(head);
        pieces.extend([start.into(), payload]);
    }
    pieces
}

pub fn decode_tensors(message: &Bytes) -> Option<Vec<Tensor>> {
    let protos = wire::fields(message).map(|field| Some(message.slice_ref(field.ok()?.bytes().ok()?)));
    protos.map(|proto| Constant::parse(proto?)?.to_tensor(isize::MAX as usize).ok()).collect()
}
