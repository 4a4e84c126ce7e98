//! Whether parts of two graphs mean the same, whatever the order of their attrs and the encoding of their tensors.

use grapline_ir::{AttrValue, Graph, Node, NodeId};
use prost::Message;

pub fn is_same_value(a: &AttrValue, b: &AttrValue) -> bool {
    match (a, b) {
        _ if std::ptr::eq(a, b) => true,
        (AttrValue::Opaque(a), AttrValue::Opaque(b)) => a.encode_to_vec() == b.encode_to_vec(),
        _ => a.is_same(b),
    }
}

/// Those that either node spells out, each once.
pub fn attr_names<'a>(a: &'a Node, b: &'a Node) -> impl Iterator<Item = &'a str> {
    let only_in_b = b.attrs().iter().filter(|attr| a.given_attr(attr.name()).is_none());
    a.attrs().iter().chain(only_in_b).map(|attr| attr.name())
}

/// An attr whose value, given or default, is not the same in both.
pub fn differing_attr<'a>(a: &'a Node, b: &'a Node) -> Option<&'a str> {
    attr_names(a, b).find(|name| !a.attr(name).zip(b.attr(name)).is_some_and(|(a, b)| is_same_value(a, b)))
}

pub fn data_inputs((graph, id): (&Graph, NodeId)) -> Vec<(&str, usize)> {
    graph[id].inputs().iter().map(|input| (graph[input.node].name(), input.port())).collect()
}

/// Sorted, since their order means nothing.
pub fn control_inputs((graph, id): (&Graph, NodeId)) -> Vec<&str> {
    let mut controls: Vec<_> = graph[id].controls().map(|source| graph[source].name()).collect();
    controls.sort_unstable();
    controls
}

pub fn have_same_inputs([a, b]: [(&Graph, NodeId); 2]) -> bool {
    data_inputs(a) == data_inputs(b) && control_inputs(a) == control_inputs(b)
}
