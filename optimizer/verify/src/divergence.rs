//! Describes where two graphs diverge: what changed in the nodes that compute the first differing tensor.

use grapline_ir::{Graph, Node, NodeId, Value};
use grapline_support::human::list;
use rustc_hash::FxHashSet;

use crate::pair::Pair;

/// The limit on the search back to the tensors that agree.
const MAX_NODES: usize = 2000;

/// The node to name, and a sentence about it. `values` is the tensor in each graph.
pub(super) fn describe(pair: &Pair, values: [Value; 2]) -> (String, String) {
    let [before, after] = [0, 1].map(|side| pair.sides[side].entry.graph());
    let [ours, theirs] = [0, 1].map(|side| step_to(pair, side, values[side]));
    let name = before[values[0].node].name();
    let twin = |id: &NodeId| before.find(after[*id].name()).filter(|twin| ours.contains(twin));
    let edits = theirs.iter().rev().filter_map(|id| Some((&after[*id], edit([before, after], twin(id)?, *id)?)));
    // If the step was also rewritten, only a changed constant, or a single replaced op, is worth reporting.
    let is_same_step = ours.len() == theirs.len() && theirs.iter().all(|id| twin(id).is_some());
    let edited = edits.into_iter().find(|(node, (_, is_value))| {
        let is_alone = ours.len() == 1 || node.op_name() != before[values[0].node].op_name();
        is_same_step || *is_value || theirs.len() == 1 && node.name() == name && is_alone
    });
    match edited {
        Some((node, (what, _))) => {
            let changed = node.name();
            let effect = if changed == name { String::new() } else { format!(", and that affects {name:?}") };
            (changed.to_owned(), format!("The graphs first differ at {changed:?}, which {what}{effect}"))
        }
        None => {
            let nodes =
                Vec::from_iter(theirs.iter().map(|&id| format!("the {} {:?}", after[id].op_name(), after[id].name())));
            let (op, nodes) = (before[values[0].node].op_name(), list(&nodes, 6).unwrap_or_default());
            (name.to_owned(), format!("The graphs first differ at the {op} {name:?}, which is now computed by {nodes}"))
        }
    }
}

/// The nodes that compute a tensor from the common tensors before it, the nearest first.
fn step_to(pair: &Pair, side: usize, value: Value) -> Vec<NodeId> {
    let entry = &pair.sides[side].entry;
    let graph = entry.graph();
    let is_float = |value: &&Value| graph.dtype_of(**value).is_some_and(|dtype| dtype.is_float());
    let endpoints =
        pair.common[side].iter().filter(is_float).chain(entry.inputs.iter().map(|endpoint| &endpoint.value));
    let mut seen: FxHashSet<_> = endpoints.chain([&value]).map(|value| value.node).collect();
    let (mut nodes, mut next) = (vec![value.node], 0);
    while let Some(&id) = nodes.get(next).filter(|_| nodes.len() < MAX_NODES) {
        nodes.extend(graph[id].inputs().iter().map(|input| input.node).filter(|&source| seen.insert(source)));
        next += 1;
    }
    nodes
}

/// A phrase that says how a node changed, and whether the change is to a constant's value.
fn edit(graphs: [&Graph; 2], ours: NodeId, theirs: NodeId) -> Option<(String, bool)> {
    let (a, b) = (&graphs[0][ours], &graphs[1][theirs]);
    let inputs = |graph: &Graph, node: &Node| {
        Vec::from_iter(node.inputs().iter().map(|it| (graph[it.node].name().to_owned(), it.port())))
    };
    if let Some((a, b)) = a.constant().zip(b.constant()) {
        return (a != b).then(|| ("has a different value".to_owned(), true));
    } else if a.op_name() != b.op_name() {
        return Some((format!("changed from {} to {}", a.op_name(), b.op_name()), false));
    }
    let mut names = a.attrs().iter().chain(b.attrs()).map(|attr| attr.name()).filter(|name| !name.starts_with('_'));
    let changed = names.find(|name| !a.attr(name).zip(b.attr(name)).is_some_and(|(a, b)| a.is_same(b)));
    let what = changed.map(|name| format!("has a different attr {name:?}"));
    what.or_else(|| (inputs(graphs[0], a) != inputs(graphs[1], b)).then(|| "has different inputs".to_owned()))
        .map(|what| (what, false))
}
