//! The parts of TensorFlow Serving's `PredictionLog` that a replay uses. Responses are left out.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::{Message, Oneof};

#[derive(Clone, PartialEq, Message)]
pub struct PredictionLog {
    #[prost(oneof = "Log", tags = "2, 3, 4, 6")]
    pub log: Option<Log>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Log {
    #[prost(message, tag = "2")]
    Classify(ExamplesLog),
    #[prost(message, tag = "3")]
    Regress(ExamplesLog),
    #[prost(message, tag = "4")]
    MultiInference(MultiInferenceLog),
    #[prost(message, tag = "6")]
    Predict(PredictLog),
}

#[derive(Clone, PartialEq, Message)]
pub struct PredictLog {
    #[prost(message, required, tag = "1")]
    pub request: PredictRequest,
}

#[derive(Clone, PartialEq, Message)]
pub struct PredictRequest {
    #[prost(message, required, tag = "1")]
    pub model_spec: ModelSpec,
    /// Each is a `TensorProto`.
    #[prost(btree_map = "string, bytes", tag = "2")]
    pub inputs: BTreeMap<String, Vec<u8>>,
    #[prost(string, repeated, tag = "3")]
    pub output_filter: Vec<String>,
    #[prost(bytes = "bytes", optional, tag = "7")]
    pub request_options: Option<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ModelSpec {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "3")]
    pub signature_name: String,
}

/// `ClassifyLog` and `RegressLog`.
#[derive(Clone, PartialEq, Message)]
pub struct ExamplesLog {
    #[prost(message, required, tag = "1")]
    pub request: ExamplesRequest,
}

#[derive(Clone, PartialEq, Message)]
pub struct ExamplesRequest {
    #[prost(message, required, tag = "1")]
    pub model_spec: ModelSpec,
    #[prost(message, required, tag = "2")]
    pub input: Input,
}

#[derive(Clone, PartialEq, Message)]
pub struct MultiInferenceLog {
    #[prost(message, required, tag = "1")]
    pub request: MultiInferenceRequest,
}

#[derive(Clone, PartialEq, Message)]
pub struct MultiInferenceRequest {
    #[prost(message, repeated, tag = "1")]
    pub tasks: Vec<InferenceTask>,
    #[prost(message, required, tag = "2")]
    pub input: Input,
}

#[derive(Clone, PartialEq, Message)]
pub struct InferenceTask {
    #[prost(message, required, tag = "1")]
    pub model_spec: ModelSpec,
    #[prost(string, tag = "2")]
    pub method_name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Input {
    #[prost(message, optional, tag = "1")]
    pub example_list: Option<ExampleList>,
    #[prost(message, optional, tag = "2")]
    pub example_list_with_context: Option<ExampleList>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ExampleList {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub examples: Vec<Bytes>,
    #[prost(bytes = "bytes", tag = "2")]
    pub context: Bytes,
}
