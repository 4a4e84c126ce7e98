//! Encodes a meta graph. A field that has not changed is written as it was read.

use bytes::Bytes;
use grapline_ir::{Graph, Program, split_tensor_name};
use grapline_proto::{
    Rope,
    pb::{self, collection_def::Kind},
    wire::{self, Field},
};
use prost::Message;
use rustc_hash::FxHashSet;

use super::{
    CONTEXT_COLLECTIONS, MetaGraph,
    field::{META_GRAPHS, info, meta_graph, objects},
    op_list,
};

/// A `SavedModel` of these meta graphs, and of the other fields that it came with.
pub(crate) fn join_saved_model(meta_graphs: impl Iterator<Item = Rope>, rest: &[Bytes]) -> Rope {
    let mut out = Rope::default();
    if rest.is_empty() {
        out.tail().extend(pb::SavedModel { saved_model_schema_version: 1, ..Default::default() }.encode_to_vec());
    }
    rest.iter().for_each(|field| out.share(field));
    meta_graphs.for_each(|meta_graph| out.put_message(META_GRAPHS, meta_graph));
    out
}

impl MetaGraph {
    pub(crate) fn encode(&self, program: &Program) -> Rope {
        let mut out = Rope::default();
        wire::put_delimited(out.tail(), meta_graph::INFO, &self.encode_info(program));
        out.put_message(meta_graph::GRAPH, program.encode());

        let (collection_def, signature_def) = (self.def.collection_def.clone(), self.def.signature_def.clone());
        let saver_def = self.def.saver_def.clone().filter(|_| self.has_new_saver);
        let mut unwritten = pb::MetaGraphDef { collection_def, signature_def, saver_def, ..Default::default() };
        self.drop_broken_contexts(&mut unwritten, &program.graph);
        for field in wire::fields(&self.origin).flatten() {
            let is_kept = match field.number {
                meta_graph::INFO | meta_graph::GRAPH => false,
                meta_graph::SAVER => self.def.saver_def.is_some() && !self.has_new_saver,
                meta_graph::COLLECTION | meta_graph::SIGNATURE => take_if_unchanged(&mut unwritten, field),
                meta_graph::OBJECTS => {
                    if let (Some(def), Ok(origin)) = (&self.def.object_graph_def, field.bytes()) {
                        let edited = self.has_edited_objects.then(|| edited_objects(def, origin));
                        let objects = self.encode_objects(edited.as_deref().unwrap_or(origin));
                        wire::put_delimited(out.tail(), meta_graph::OBJECTS, &objects);
                    }
                    false
                }
                _ => true,
            };
            if is_kept {
                out.share(&self.origin.slice_ref(field.raw));
            }
        }
        out.tail().extend(unwritten.encode_to_vec());
        out
    }

    fn encode_info(&self, program: &Program) -> Vec<u8> {
        let parts = wire::fields(&self.origin).flatten().filter(|field| field.number == meta_graph::INFO);
        let origin = Vec::from_iter(parts.filter_map(|part| part.bytes().ok())).concat();
        let is_gone = |alias: &[u8]| {
            let function = wire::fields(alias).flatten().find(|field| field.number == 1);
            function.and_then(|name| program.function(name.text().ok()?)).is_none()
        };
        let mut out = rewritten(&origin, |number, payload| match number {
            info::OP_LIST => Change::Replace(op_list::updated(payload, program)),
            info::TAGS => Change::Drop,
            info::FUNCTION_ALIAS if is_gone(payload) => Change::Drop,
            _ => Change::Keep,
        });
        self.tags().iter().for_each(|tag| wire::put_delimited(&mut out, info::TAGS, tag.as_bytes()));
        let was_stripped =
            wire::fields(&out).flatten().any(|it| it.number == info::STRIPPED_DEFAULTS && it.varint() == Ok(1));
        if !was_stripped && self.def.meta_info_def.as_ref().is_some_and(|it| it.stripped_default_attrs) {
            prost::encoding::bool::encode(info::STRIPPED_DEFAULTS, &true, &mut out);
        }
        out
    }

    /// `tf.saved_model.load` takes the signatures from an object, so dropped signatures must be removed there too.
    fn encode_objects(&self, origin: &[u8]) -> Vec<u8> {
        use pb::{saved_object::Kind::UserObject, trackable_object_graph::trackable_object::ObjectReference};
        let mut nodes = self.def.object_graph_def.iter().flat_map(|graph| &graph.nodes);
        let is_lost = |child: &[u8]| {
            ObjectReference::decode(child).is_ok_and(|child| !self.def.signature_def.contains_key(&child.local_name))
        };
        let without_lost =
            |number, child: &[u8]| if number == objects::CHILD && is_lost(child) { Change::Drop } else { Change::Keep };
        rewritten(origin, |number, node| match (number == objects::NODE).then(|| nodes.next()?.kind.as_ref()) {
            Some(Some(UserObject(object))) if object.identifier == "signature_map" => {
                Change::Replace(rewritten(node, without_lost))
            }
            _ => Change::Keep,
        })
    }

    /// TensorFlow cannot load a control flow context that names a missing tensor. Those for gradients are intact.
    fn drop_broken_contexts(&self, def: &mut pb::MetaGraphDef, graph: &Graph) {
        let exists = |name: &String| {
            let (node, port) = split_tensor_name(name);
            let has_port = |count: usize| port.is_none_or(|port| (port as usize) < count);
            graph.find(node).is_some_and(|id| graph[id].output_count().is_none_or(has_port))
        };
        let broken: FxHashSet<_> =
            self.contexts.iter().filter(|(_, names)| !names.iter().all(exists)).map(|(context, _)| context).collect();
        def.collection_def.retain(|key, collection| match &mut collection.kind {
            Some(Kind::BytesList(list)) if CONTEXT_COLLECTIONS.contains(&key.as_str()) => {
                list.value.retain(|context| !broken.contains(context));
                !list.value.is_empty()
            }
            _ => true,
        });
    }
}

/// Encodes `def`, reusing the bytes of `origin` for each unchanged object and concrete function.
fn edited_objects(def: &pb::SavedObjectGraph, origin: &[u8]) -> Vec<u8> {
    let (mut nodes, mut unwritten) = (def.nodes.iter(), def.concrete_functions.clone());
    let mut out = rewritten(origin, |number, payload| match number {
        objects::NODE => match nodes.next() {
            Some(node) if pb::SavedObject::decode(payload).as_ref() != Ok(node) => {
                Change::Replace(node.encode_to_vec())
            }
            _ => Change::Keep,
        },
        objects::FUNCTION => {
            let name = wire::fields(payload).flatten().find(|field| field.number == 1).and_then(|key| key.text().ok());
            name.and_then(|name| unwritten.remove(name)).map_or(Change::Drop, |_| Change::Keep)
        }
        _ => Change::Keep,
    });
    out.extend(pb::SavedObjectGraph { nodes: nodes.cloned().collect(), concrete_functions: unwritten }.encode_to_vec());
    out
}

/// Removes the collection or signature that `field` encodes from `def`, if it is unchanged there.
fn take_if_unchanged(def: &mut pb::MetaGraphDef, field: Field) -> bool {
    let Ok(mut read) = pb::MetaGraphDef::decode(field.raw) else { return false };
    match (read.collection_def.pop_first(), read.signature_def.pop_first()) {
        (Some((key, was)), _) => {
            def.collection_def.get(&key) == Some(&was) && def.collection_def.remove(&key).is_some()
        }
        (_, Some((key, was))) => def.signature_def.get(&key) == Some(&was) && def.signature_def.remove(&key).is_some(),
        _ => false,
    }
}

pub(super) enum Change {
    Keep,
    Drop,
    Replace(Vec<u8>),
}

/// Copies `message`, applying `change` to the number and payload of each length-delimited field.
pub(super) fn rewritten(message: &[u8], mut change: impl FnMut(u32, &[u8]) -> Change) -> Vec<u8> {
    let mut out = Vec::with_capacity(message.len());
    for field in wire::fields(message).flatten() {
        match field.bytes().map_or(Change::Keep, |payload| change(field.number, payload)) {
            Change::Keep => out.extend_from_slice(field.raw),
            Change::Drop => {}
            Change::Replace(payload) => wire::put_delimited(&mut out, field.number, &payload),
        }
    }
    out
}
