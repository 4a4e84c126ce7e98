//! The parts of a `MetaGraphDef` and a SavedModel other than the graph.

mod captures;
pub mod config;
mod decode;
mod encode;
pub mod folder;
mod op_list;
pub(super) mod parameters;
mod preserve;
mod references;
mod rename;
mod signatures;
mod variables;

use std::collections::BTreeMap;

use bytes::Bytes;
use grapline_proto::pb;

pub(crate) use self::{
    decode::{Selection, split_saved_model, tag_sets},
    encode::join_saved_model,
    variables::{FROZEN_SAVER, VARIABLE_COLLECTION, VariableDef},
};
pub use self::{references::*, signatures::*};

/// Field numbers, by message.
mod field {
    pub const META_GRAPHS: u32 = 2;

    pub mod meta_graph {
        pub const INFO: u32 = 1;
        pub const GRAPH: u32 = 2;
        pub const SAVER: u32 = 3;
        pub const COLLECTION: u32 = 4;
        pub const SIGNATURE: u32 = 5;
        pub const OBJECTS: u32 = 7;
    }
    pub mod info {
        pub const OP_LIST: u32 = 2;
        pub const TAGS: u32 = 4;
        pub const STRIPPED_DEFAULTS: u32 = 7;
        pub const FUNCTION_ALIAS: u32 = 8;
    }
    pub mod objects {
        pub const NODE: u32 = 1;
        pub const FUNCTION: u32 = 2;
        pub const CHILD: u32 = 1;
    }
}

/// The collections that describe TF1 conds and while loops, which `tf.gradients` needs.
const CONTEXT_COLLECTIONS: [&str; 2] = ["cond_context", "while_context"];

/// A `MetaGraphDef` without its graph.
#[derive(Debug, Clone, Default)]
pub struct MetaGraph {
    /// Its signatures, collections and tags may be edited, and its saver and object graph removed.
    pub def: pb::MetaGraphDef,
    pub(crate) is_frozen: bool,
    /// Whether the objects or concrete functions in `def` have changed since it was read.
    pub(crate) has_edited_objects: bool,
    pub(crate) has_new_saver: bool,
    /// The message that it was read from, which has the fields that `def` lacks.
    origin: Bytes,
    /// Each entry of the [`CONTEXT_COLLECTIONS`], with the tensors that it names.
    contexts: Vec<(Bytes, Vec<String>)>,
    /// The object id for each node that outputs a resource, by node name.
    captures: BTreeMap<String, usize>,
}

impl MetaGraph {
    pub fn tags(&self) -> &[String] {
        self.def.meta_info_def.as_ref().map_or(&[], |info| &info.tags)
    }
}
