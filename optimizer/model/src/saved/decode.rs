//! Decodes a `SavedModel` and its meta graphs.

use std::collections::BTreeSet;

use bytes::Bytes;
use grapline_ir::{CustomOps, Graph};
use grapline_proto::{did_you_mean, pb, wire};
use prost::Message;

use super::{
    CONTEXT_COLLECTIONS, MetaGraph,
    field::{META_GRAPHS, meta_graph},
    is_reserved, references,
};

const DAMAGED: &str = "it is truncated or damaged; fetch or export it again";

/// The encoded meta graphs of a `SavedModel`, and its other fields as raw bytes.
pub(crate) fn split_saved_model(message: &Bytes) -> Result<(Vec<Bytes>, Vec<Bytes>), String> {
    let (mut meta_graphs, mut rest) = (Vec::new(), Vec::new());
    for field in wire::fields(message) {
        match field.map_err(|_| DAMAGED)? {
            field if field.number == META_GRAPHS => {
                meta_graphs.push(message.slice_ref(field.bytes().map_err(|_| DAMAGED)?));
            }
            field => rest.push(message.slice_ref(field.raw)),
        }
    }
    Ok((meta_graphs, rest))
}

impl MetaGraph {
    /// Also returns the encoded `GraphDef`.
    pub(crate) fn decode(message: &Bytes) -> Result<(Self, Bytes), String> {
        let (mut def, mut graph_parts) = (pb::MetaGraphDef::default(), Vec::new());
        for field in wire::fields(message) {
            match field.map_err(|_| DAMAGED)? {
                field if field.number == meta_graph::GRAPH => graph_parts.push(field.bytes().map_err(|_| DAMAGED)?),
                field => def.merge(message.slice_ref(field.raw)).map_err(|_| DAMAGED)?,
            }
        }
        let graph = match graph_parts[..] {
            [] => return Err("it has a meta graph without a graph; export it again".to_owned()),
            [only] => message.slice_ref(only),
            _ => graph_parts.concat().into(),
        };
        Ok((Self { def, origin: message.clone(), ..Self::default() }, graph))
    }

    /// `given`, and the signatures of the other custom ops that the meta graph lists.
    pub(crate) fn custom_ops(&self, given: &CustomOps) -> CustomOps {
        let listed = self.def.meta_info_def.iter().flat_map(|info| &info.stripped_op_list).flat_map(|list| &list.op);
        let mut ops = given.clone();
        ops.add(pb::OpList { op: listed.filter(|op| given.get(&op.name).is_none()).cloned().collect() });
        ops
    }

    /// Call this before the graph is edited, while node names can still be told from other strings.
    pub(crate) fn note_contexts(&mut self, graph: &Graph) {
        let collections = CONTEXT_COLLECTIONS.iter().filter_map(|key| self.def.collection_def.get(*key));
        for collection in collections {
            if let Some(pb::collection_def::Kind::BytesList(list)) = &collection.kind {
                let names = |context| references::in_bytes(context, graph).into_iter().map(str::to_owned).collect();
                self.contexts.extend(list.value.iter().map(|context| (context.clone(), names(context))));
            }
        }
    }
}

/// The meta graph and the signatures that the user selected. An empty list selects all.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    pub tags: Vec<String>,
    pub signatures: Vec<String>,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.tags.is_empty() && self.signatures.is_empty()
    }

    /// Leaves out the meta graphs and signatures that were not asked for.
    pub fn apply<T>(&self, meta_graphs: &mut Vec<(MetaGraph, T)>) -> Result<(), String> {
        if !self.tags.is_empty() {
            // An empty tag asks for the meta graph that has none.
            let set = |tags: &[String]| BTreeSet::from_iter(tags.iter().filter(|tag| !tag.is_empty()).cloned());
            let is_wanted = |meta: &MetaGraph| set(meta.tags()) == set(&self.tags);
            let Some(position) = meta_graphs.iter().position(|(meta, _)| is_wanted(meta)) else {
                let present = tag_sets(meta_graphs.iter().map(|(meta, _)| meta));
                return Err(format!("no meta graph has exactly the tags {:?}; it has {present}", self.tags.join(",")));
            };
            *meta_graphs = vec![meta_graphs.swap_remove(position)];
        }
        let present: BTreeSet<_> = meta_graphs.iter().flat_map(|(meta, _)| meta.signature_keys()).collect();
        if let Some(key) = self.signatures.iter().find(|key| !is_reserved(key) && !present.contains(key.as_str())) {
            return Err(match did_you_mean(key, &present) {
                hint if hint.is_empty() => format!("it has no signature {key:?}, only {:?}", Vec::from_iter(present)),
                hint => format!("it has no signature {key:?}{hint}"),
            });
        }
        for (meta, _) in meta_graphs.iter_mut().filter(|_| !self.signatures.is_empty()) {
            meta.def.signature_def.retain(|key, _| is_reserved(key) || self.signatures.contains(key));
        }
        Ok(())
    }
}

/// Formats each meta graph's tags as `--tags` takes them.
pub(crate) fn tag_sets<'a>(meta_graphs: impl Iterator<Item = &'a MetaGraph>) -> String {
    Vec::from_iter(meta_graphs.map(|meta| format!("{:?}", meta.tags().join(",")))).join(" and ")
}
