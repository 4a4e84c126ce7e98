//! Chooses and builds the signatures of a frozen model.

use std::collections::{BTreeMap, BTreeSet};

use grapline_ir::{Graph, NodeId, Op};
use grapline_proto::pb::{self, tensor_info::Encoding};

use super::endpoints::Endpoints;
use crate::{
    interface::Resolved,
    saved::{DEFAULT_KEY, INIT_KEY, MetaGraph, node_of, nodes_of, parameters, tensor_info, value_of},
};

/// Builds a signature from the fetches and feeds. Returns a note for each key that differs from its node's name.
pub(super) fn add_signature(graph: &Graph, meta: &mut MetaGraph, given: &Resolved) -> Vec<String> {
    let is_needed = graph.fan_in(given.fetches.iter().map(|(id, _)| *id));
    let placeholders = graph.nodes().filter(|(id, node)| is_needed[id.index()] && is_required_input(node.op()));
    let inputs = placeholders.map(|(id, _)| id).chain(given.feeds.iter().copied()).map(|id| graph[id].name());
    let entry = |name: &str| Some((name.to_owned(), tensor_info(graph, value_of(graph, name)?)));
    let (mut keyed, mut invalid, mut notes) = (BTreeMap::new(), Vec::new(), Vec::new());
    // In reverse, so that of `a-b` and `a_b` the second keeps its name.
    for (name, info) in BTreeSet::from_iter(inputs).into_iter().rev().filter_map(entry) {
        match parameters::problem(&name, keyed.keys()) {
            None => drop(keyed.insert(name, info)),
            Some(problem) => invalid.push((name, info, problem)),
        }
    }
    for (name, info, problem) in invalid {
        let key = parameters::free_key(&name, keyed.keys());
        notes.push(format!("the input {name:?} has the key {key:?}, since for `tf.saved_model.load` {problem}"));
        keyed.insert(key, info);
    }
    let signature = pb::SignatureDef {
        inputs: keyed,
        outputs: given.fetches.iter().filter_map(|(_, name)| entry(name)).collect(),
        method_name: "tensorflow/serving/predict".to_owned(),
        ..Default::default()
    };
    meta.def.signature_def.insert(DEFAULT_KEY.to_owned(), signature);
    notes
}

pub(super) fn is_required_input(op: Op) -> bool {
    matches!(op, Op::Placeholder | Op::PlaceholderV2)
}

/// Keeps one signature, since a `GraphDef` can hold no more. Returns a note if there was a choice.
pub(super) fn choose_signature(meta: &mut MetaGraph) -> Result<Option<String>, String> {
    let keys: Vec<_> = meta.signature_keys().map(str::to_owned).collect();
    if keys.len() < 2 {
        return Ok(None);
    }
    if !keys.iter().any(|key| key == DEFAULT_KEY) {
        return Err(format!(
            "a GraphDef holds one signature; choose among {keys:?} with --signature, or write a folder"
        ));
    }
    meta.def.signature_def.retain(|key, _| key == DEFAULT_KEY || key == INIT_KEY);
    Ok(Some(format!(
        "a GraphDef holds one signature, so of {keys:?} it has {DEFAULT_KEY:?}; --signature picks another"
    )))
}

/// Makes signatures share the placeholder of a common input, so that their common subgraphs can be merged.
/// Exporters often write one function under two keys. The default signature keeps its names.
pub(super) fn share_inputs(graph: &mut Graph, meta: &mut MetaGraph, given: &Resolved) {
    let endpoint_nodes =
        |graph: &Graph, it: &pb::SignatureDef| [nodes_of(graph, &it.inputs), nodes_of(graph, &it.outputs)].concat();
    let mut keys: Vec<_> = meta.signature_keys().map(str::to_owned).collect();
    keys.sort_by_key(|key| key != DEFAULT_KEY);
    // A placeholder may be replaced only if a single signature uses it.
    let others = Endpoints::of(graph, meta, given).initializers.into_iter().chain(given.nodes());
    let mut users: Vec<usize> = graph.fan_in(others).into_iter().map(|is_used| 2 * usize::from(is_used)).collect();
    for (_, signature) in meta.signatures() {
        let is_used = graph.fan_in(endpoint_nodes(graph, signature));
        users.iter_mut().zip(is_used).for_each(|(count, is_used)| *count += usize::from(is_used));
    }
    let mut shared = BTreeMap::new();
    for key in keys {
        let Some(signature) = meta.def.signature_def.get_mut(&key) else { continue };
        let named = endpoint_nodes(graph, signature);
        for (input, info) in &mut signature.inputs {
            let Some(Encoding::Name(tensor)) = &mut info.encoding else { continue };
            let is_private = |id: &NodeId| {
                let is_named_once = named.iter().filter(|&other| other == id).count() == 1;
                graph[*id].op() == Op::Placeholder && users[id.index()] == 1 && is_named_once
            };
            let Some(own) = node_of(graph, tensor).filter(is_private) else { continue };
            let node = &graph[own];
            let shape = node.shape("shape").map(|shape| shape.0.clone());
            let first =
                *shared.entry((input.clone(), node.dtype("dtype"), shape, node.device().cloned())).or_insert(own);
            if first != own && node.controls().len() + node.control_users().len() + graph[first].controls().len() == 0 {
                for used in node.uses().to_vec() {
                    graph.set_input(used.node, used.index(), first.into());
                }
                *tensor = format!("{}:0", graph[first].name());
            }
        }
    }
}
