//! Looks through, or removes, nodes that forward their input unchanged.

use grapline_ir::Body;

use crate::prelude::*;

/// The source of `value`, looking through `Identity` nodes without control inputs.
pub(crate) fn look_through(graph: &Editor, mut value: Value) -> Value {
    while graph.producer(value, &[Op::Identity]).is_ok_and(|id| graph[id].controls().len() == 0) {
        value = graph[value.node].inputs()[0];
    }
    value
}

/// The source of a function's result, looking through `Identity` nodes.
pub(crate) fn returned(body: &Body, result: usize) -> Option<Value> {
    let mut value = *body.graph[*body.results.get(result)?].inputs().first()?;
    while let (Op::Identity, &[input]) = (body.graph[value.node].op(), body.graph[value.node].inputs()) {
        value = input;
    }
    Some(value)
}

/// The index of the argument that a result forwards unchanged.
pub(crate) fn returned_argument(body: &Body, result: usize) -> Option<usize> {
    let node = &body.graph[returned(body, result)?.node];
    usize::try_from(node.int("index").filter(|_| node.op() == Op::_Arg)?).ok()
}
