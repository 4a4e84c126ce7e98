//! The collection that lists a TF1 graph's variables.

use prost::Message;

use super::MetaGraph;

pub(crate) const VARIABLE_COLLECTION: &str = "variables";
/// The name scope of the saver for a frozen model's weights.
pub(crate) const FROZEN_SAVER: &str = "frozen_weights/";

/// Some fields of TensorFlow's message of this name.
#[derive(Message)]
pub(crate) struct VariableDef {
    #[prost(string, tag = "1")]
    pub variable_name: String,
    #[prost(string, tag = "2")]
    pub initializer_name: String,
    #[prost(string, tag = "3")]
    pub snapshot_name: String,
    #[prost(message, optional, tag = "4")]
    pub save_slice_info_def: Option<SaveSliceInfoDef>,
    #[prost(bool, tag = "5")]
    pub is_resource: bool,
}

#[derive(Message)]
pub(crate) struct SaveSliceInfoDef {
    #[prost(string, tag = "1")]
    pub full_name: String,
    #[prost(int64, repeated, tag = "2")]
    pub full_shape: Vec<i64>,
    #[prost(int64, repeated, tag = "3")]
    pub var_offset: Vec<i64>,
    #[prost(int64, repeated, tag = "4")]
    pub var_shape: Vec<i64>,
}

impl MetaGraph {
    /// Whether its checkpoint holds the weights of a frozen model, which are not meant to be trained.
    pub fn has_frozen_weights(&self) -> bool {
        self.def.saver_def.as_ref().is_some_and(|saver| saver.restore_op_name.starts_with(FROZEN_SAVER))
    }
}
