//! Compares two results of a plugin.

use grapline_ir::Graph;
use grapline_model::same::{differing_attr, have_same_inputs};

/// Describes the first node that is not the same in both graphs.
pub(super) fn first_difference(a: &Graph, b: &Graph) -> Option<String> {
    let mut nodes =
        [(a, b), (b, a)].into_iter().flat_map(|(own, other)| own.nodes().map(move |(id, _)| (own, id, other)));
    nodes.find_map(|(own, id, other)| {
        let node = &own[id];
        let what = match other.find(node.name()).map(|twin| (twin, &other[twin])) {
            None => "is in one result only".to_owned(),
            Some((_, twin)) if twin.op_name() != node.op_name() => format!("is a {} in the other", twin.op_name()),
            Some((_, twin)) if twin.device() != node.device() => "differs in its device".to_owned(),
            Some((twin, _)) if !have_same_inputs([(own, id), (other, twin)]) => "differs in its inputs".to_owned(),
            Some((_, twin)) => format!("differs in the attr {:?}", differing_attr(node, twin)?),
        };
        Some(format!("node {:?} ({}) {what}", node.name(), node.op_name()))
    })
}
