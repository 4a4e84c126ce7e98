//! Compares nodes of two graphs by meaning, whatever the order of their attrs and the encoding of their tensors.

use grapline_ir::{AttrValue, Graph, Node, NodeId};
use prost::Message;

pub(super) fn is_same_value(a: &AttrValue, b: &AttrValue) -> bool {
    match (a, b) {
        _ if std::ptr::eq(a, b) => true,
        (AttrValue::Opaque(a), AttrValue::Opaque(b)) => a.encode_to_vec() == b.encode_to_vec(),
        _ => a.is_same(b),
    }
}

/// An attr whose value, given or default, is not the same in both.
pub(super) fn differing_attr<'a>(a: &'a Node, b: &'a Node) -> Option<&'a str> {
    let only_in_b = b.attrs().iter().filter(|attr| a.given_attr(attr.name()).is_none());
    let mut names = a.attrs().iter().chain(only_in_b).map(|attr| attr.name());
    names.find(|name| !a.attr(name).zip(b.attr(name)).is_some_and(|(a, b)| is_same_value(a, b)))
}

pub(super) fn have_same_inputs([a, b]: [(&Graph, NodeId); 2]) -> bool {
    fn edges((graph, id): (&Graph, NodeId)) -> (Vec<(&str, usize)>, Vec<&str>) {
        let mut controls: Vec<_> = graph[id].controls().map(|source| graph[source].name()).collect();
        controls.sort_unstable();
        (graph[id].inputs().iter().map(|input| (graph[input.node].name(), input.port())).collect(), controls)
    }
    edges(a) == edges(b)
}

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
