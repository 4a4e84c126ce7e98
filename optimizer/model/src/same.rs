//! Whether parts of two graphs mean the same, whatever the order of their attrs and the encoding of their tensors.

use std::collections::BTreeMap;

use grapline_ir::{AttrValue, Graph, Node, NodeId};
use prost::Message;

pub fn is_same_value(a: &AttrValue, b: &AttrValue) -> bool {
    match (a, b) {
        _ if std::ptr::eq(a, b) => true,
        (AttrValue::Opaque(a), AttrValue::Opaque(b)) => a.encode_to_vec() == b.encode_to_vec(),
        _ => a.is_same(b),
    }
}

/// Each attr that either node sets, with its value in both: the explicit one, or else the default.
pub fn paired_attrs<'a>(a: &'a Node, b: &'a Node) -> Vec<(&'a str, [Option<&'a AttrValue>; 2])> {
    let mut pairs = BTreeMap::<_, [_; 2]>::new();
    for (side, node) in [a, b].into_iter().enumerate() {
        node.attrs().iter().for_each(|attr| pairs.entry(attr.name()).or_default()[side] = Some(attr.value()));
    }
    let or_default = |node: &'a Node, name, given: Option<_>| given.or_else(|| node.signature()?.default(name));
    pairs.into_iter().map(|(name, [x, y])| (name, [or_default(a, name, x), or_default(b, name, y)])).collect()
}

/// The first attr whose value, explicit or default, differs.
pub fn differing_attr<'a>(a: &'a Node, b: &'a Node) -> Option<&'a str> {
    let differs = |[a, b]: [Option<&AttrValue>; 2]| !a.zip(b).is_some_and(|(a, b)| is_same_value(a, b));
    paired_attrs(a, b).into_iter().find(|&(_, values)| differs(values)).map(|(name, _)| name)
}

pub fn data_inputs((graph, id): (&Graph, NodeId)) -> Vec<(&str, usize)> {
    graph[id].inputs().iter().map(|input| (graph[input.node].name(), input.port())).collect()
}

/// Sorted, since their order does not matter.
pub fn control_inputs((graph, id): (&Graph, NodeId)) -> Vec<&str> {
    let mut controls: Vec<_> = graph[id].controls().map(|source| graph[source].name()).collect();
    controls.sort_unstable();
    controls
}

pub fn have_same_inputs([a, b]: [(&Graph, NodeId); 2]) -> bool {
    data_inputs(a) == data_inputs(b) && control_inputs(a) == control_inputs(b)
}
