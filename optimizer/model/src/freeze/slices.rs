//! Reads the slices of partitioned variables from the `variables` collection, for TF1 Hub modules, which have no saver.

use grapline_ir::{Graph, NodeId};
use grapline_proto::pb::collection_def::Kind;
use prost::Message;
use rustc_hash::FxHashMap;

use super::restore::Saved;
use crate::saved::{MetaGraph, VARIABLE_COLLECTION, VariableDef, node_of};

/// For each slice of a partitioned variable, its checkpoint key and slice spec.
pub(super) fn saved_parts(graph: &Graph, meta: &MetaGraph) -> FxHashMap<NodeId, Saved> {
    let Some(Kind::BytesList(list)) = meta.def.collection_def.get(VARIABLE_COLLECTION).and_then(|it| it.kind.as_ref())
    else {
        return FxHashMap::default();
    };
    let part = |variable: VariableDef| {
        let (id, info) = (node_of(graph, &variable.variable_name)?, variable.save_slice_info_def?);
        let whole: String = info.full_shape.iter().map(|size| format!("{size} ")).collect();
        let ranges = info.var_offset.iter().zip(&info.var_shape).map(|(start, size)| format!("{start},{size}"));
        let slice = whole + &Vec::from_iter(ranges).join(":");
        Some((id, Saved { slice, ..Saved::whole(info.full_name.into(), graph[id].dtype("dtype")?) }))
    };
    list.value.iter().filter_map(|entry| part(VariableDef::decode(&entry[..]).ok()?)).collect()
}
