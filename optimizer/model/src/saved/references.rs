//! Finds the nodes that collections name.
//!
//! Any library may put its own messages in a collection, so this uses no schema: any string in an entry, at any depth,
//! is a reference if a node has that name.

use grapline_ir::{Graph, NodeId, Value, split_tensor_name};
use grapline_proto::{
    pb::{self, collection_def::Kind},
    wire,
};

pub(super) const MAX_DEPTH: usize = 100;

/// The node of a name such as `y`, `y:1` or `^y`.
pub fn node_of(graph: &Graph, name: &str) -> Option<NodeId> {
    graph.find_present(split_tensor_name(name.strip_prefix('^').unwrap_or(name)).0)
}

pub fn value_of(graph: &Graph, tensor: &str) -> Option<Value> {
    Some(node_of(graph, tensor)?.output(split_tensor_name(tensor).1.unwrap_or(0) as usize))
}

/// The tensor of a name such as `y` or `y:1`. `None` also for an output that the node does not have.
pub fn tensor_named(graph: &Graph, name: &str) -> Option<Value> {
    let (id, port) = (node_of(graph, name)?, split_tensor_name(name).1.unwrap_or(0) as usize);
    (port == 0 || graph[id].output_count().is_none_or(|count| port < count)).then(|| id.output(port))
}

pub(crate) fn in_collection(collection: &pb::CollectionDef, graph: &Graph) -> Vec<NodeId> {
    let names: Vec<&str> = match &collection.kind {
        Some(Kind::NodeList(list)) => list.value.iter().map(String::as_str).collect(),
        Some(Kind::BytesList(list)) => list.value.iter().flat_map(|entry| in_bytes(entry, graph)).collect(),
        Some(Kind::AnyList(list)) => {
            // The names in an embedded graph refer to its own nodes.
            let entries = list.value.iter().filter(|entry| !entry.type_url.ends_with(".GraphDef"));
            entries.flat_map(|entry| in_bytes(&entry.value, graph)).collect()
        }
        _ => Vec::new(),
    };
    names.into_iter().filter_map(|name| node_of(graph, name)).collect()
}

pub(super) fn in_bytes<'a>(entry: &'a [u8], graph: &Graph) -> Vec<&'a str> {
    let (mut names, mut pending) = (Vec::new(), vec![(entry, 0)]);
    while let Some((bytes, depth)) = pending.pop() {
        match str::from_utf8(bytes) {
            Ok(name) if node_of(graph, name).is_some() => names.push(name),
            _ if depth == MAX_DEPTH || wire::fields(bytes).any(|field| field.is_err()) => {}
            _ => pending.extend(wire::fields(bytes).flatten().filter_map(|it| Some((it.bytes().ok()?, depth + 1)))),
        }
    }
    names
}
