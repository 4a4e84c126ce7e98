//! Updates a `MetaGraphDef`'s node references after a rename.

use bytes::Bytes;
use grapline_ir::Graph;
use grapline_proto::{
    pb::{self, collection_def::Kind, tensor_info::Encoding},
    wire,
};

use super::{
    MAX_DEPTH, MetaGraph,
    encode::{Change, rewritten},
    node_of,
};

/// Returns the new form of a name such as `y:1`, if it changes.
type Rename<'a> = &'a dyn Fn(&str) -> Option<String>;

impl MetaGraph {
    pub(crate) fn rename_references(&mut self, before: &Graph, after: &Graph, rename: Rename) {
        let update = |name: &mut String| rename(name).into_iter().for_each(|new| *name = new);
        let in_bytes =
            |entry: &mut Bytes| *entry = renamed(entry, before, rename, 0).map_or(entry.clone(), Bytes::from);
        let def = &mut self.def;
        let tensors =
            def.signature_def.values_mut().flat_map(|it| it.inputs.values_mut().chain(it.outputs.values_mut()));
        let mut infos: Vec<&mut pb::TensorInfo> = tensors.collect();
        infos.extend(def.asset_file_def.iter_mut().filter_map(|asset| asset.tensor_info.as_mut()));
        while let Some(info) = infos.pop() {
            match &mut info.encoding {
                Some(Encoding::Name(name)) => update(name),
                Some(Encoding::CooSparse(it)) => {
                    let names =
                        [&mut it.indices_tensor_name, &mut it.values_tensor_name, &mut it.dense_shape_tensor_name];
                    names.into_iter().for_each(update);
                }
                Some(Encoding::CompositeTensor(composite)) => infos.extend(&mut composite.components),
                None => {}
            }
        }
        if let Some(it) = &mut def.saver_def {
            [&mut it.filename_tensor_name, &mut it.save_tensor_name, &mut it.restore_op_name]
                .into_iter()
                .for_each(update);
        }
        for collection in def.collection_def.values_mut() {
            match &mut collection.kind {
                Some(Kind::NodeList(list)) => list.value.iter_mut().for_each(update),
                Some(Kind::BytesList(list)) => list.value.iter_mut().for_each(in_bytes),
                Some(Kind::AnyList(list)) => {
                    for entry in list.value.iter_mut().filter(|entry| !entry.type_url.ends_with(".GraphDef")) {
                        renamed(&entry.value, before, rename, 0).into_iter().for_each(|new| entry.value = new);
                    }
                }
                _ => {}
            }
        }
        self.contexts.clear();
        self.note_contexts(after);
    }
}

/// Renames the nodes that a string or a message of any schema refers to. `None` if nothing changes.
fn renamed(bytes: &[u8], graph: &Graph, rename: Rename, depth: usize) -> Option<Vec<u8>> {
    match str::from_utf8(bytes) {
        Ok(name) if node_of(graph, name).is_some() => rename(name).map(String::into_bytes),
        _ if depth == MAX_DEPTH || wire::fields(bytes).any(|field| field.is_err()) => None,
        _ => {
            let inner =
                |_, payload: &[u8]| renamed(payload, graph, rename, depth + 1).map_or(Change::Keep, Change::Replace);
            Some(rewritten(bytes, inner)).filter(|new| new != bytes)
        }
    }
}
