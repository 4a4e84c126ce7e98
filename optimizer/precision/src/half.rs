//! `bfloat16` and `float16`. The ops between two layers stay narrow too, unless they sum or normalize.

use grapline_ir::{DO_NOT_REMOVE, DType, Graph, Node, NodeId, Op, Tensor, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    builder::{Builder, bare, cast, compute, constant_of, remove_if_unused},
    einsum,
    layer::is_lookup,
};

/// Ops that lose little in a narrow type, and have CPU and GPU kernels for both.
fn may_follow(op: Op) -> bool {
    use Op::*;
    matches!(op, Identity | Reshape | Squeeze | ExpandDims | Transpose | ConcatV2 | Pad | StridedSlice | MaxPool)
        || matches!(op, BiasAdd | AddV2 | Mul | Relu | Relu6 | DepthwiseConv2dNative)
}

fn largest(dtype: DType) -> f32 {
    if dtype == DType::F16 { 65504.0 } else { 3.3e38 }
}

fn fits(tensor: &Tensor, dtype: DType) -> bool {
    tensor.elements::<f32>().is_some_and(|values| values.iter().all(|value| value.abs() <= largest(dtype)))
}

pub(crate) fn check(graph: &Graph, node: &Node, rank: usize, weights: Value, dtype: DType) -> Result<(), &'static str> {
    if node.text("equation").is_some_and(|it| einsum::order(it).is_none_or(|(order, _)| order.len() != rank)) {
        return Err("TensorFlow would sum its terms in the narrow type");
    }
    let overflows = constant_of(graph, weights).is_some_and(|weights| !fits(&weights, dtype));
    if overflows { Err("its weights would overflow, or are not finite") } else { Ok(()) }
}

/// The layers and the ops that follow them, in topological order.
fn narrow_nodes(graph: &Graph, layers: &[NodeId], dtype: DType) -> Vec<NodeId> {
    let (mut order, layers) = (graph.topological_order(), FxHashSet::from_iter(layers.iter().copied()));
    // TensorFlow runs a layer, its bias and its activation as one kernel.
    let (mut narrow, mut fused) = (layers.clone(), layers.clone());
    for &id in order.iter().filter(|&&id| may_follow(graph[id].op())) {
        let node = &graph[id];
        let is_plain =
            node.matches_signature() && !node.has_internal_attrs() && node.controls().len() == 0 && !node.is_fed();
        let is_narrow = |input: &Value| narrow.contains(&input.node) && graph[input.node].device() == node.device();
        let can_be_narrow = |(index, input): (usize, &Value)| {
            let is_parameter = index == 1 && matches!(node.op(), Op::BiasAdd | Op::DepthwiseConv2dNative);
            graph.dtype_of(*input) != Some(DType::F32)
                || is_narrow(input)
                || constant_of(graph, *input).map_or(is_parameter, |value| fits(&value, dtype))
        };
        if is_plain && node.inputs().iter().any(is_narrow) && node.inputs().iter().enumerate().all(can_be_narrow) {
            narrow.insert(id);
            let source = node.inputs()[0].node;
            if matches!(node.op(), Op::BiasAdd | Op::Relu | Op::Relu6) && fused.contains(&source) {
                fused.insert(id);
            }
        }
    }
    // An op that leads to no layer would only put off the Cast.
    for id in order.iter().rev().filter(|id| !fused.contains(id)) {
        if !graph[*id].uses().iter().any(|used| narrow.contains(&used.node)) {
            narrow.remove(id);
        }
    }
    order.retain(|id| narrow.contains(id));
    order
}

/// Each node gets a narrow copy, and becomes a `Cast` of that if anything still needs it.
pub(crate) fn rewrite(graph: &mut Graph, layers: &[NodeId], dtype: DType) {
    let (nodes, role) = (narrow_nodes(graph, layers, dtype), dtype.to_string());
    let mut copies = FxHashMap::<Value, Value>::default();
    for &root in &nodes {
        let mut inputs = graph[root].inputs().to_vec();
        for input in &mut inputs {
            if graph.dtype_of(*input) == Some(DType::F32) {
                *input = *copies.entry(*input).or_insert_with(|| narrowed(graph, root, *input, dtype));
            }
        }
        let mut operation = bare(&graph[root]).with(if is_lookup(graph[root].op()) { "Tparams" } else { "T" }, dtype);
        // The mark may keep Grappler from a fusion that would be wrong.
        if graph[root].is_marked_do_not_remove() {
            operation = operation.with(DO_NOT_REMOVE, true);
        }
        let mut builder = Builder { graph, root };
        let copy = builder.add(&role, operation, &inputs);
        builder.finish(cast(dtype, DType::F32), &[copy]);
        copies.insert(root.into(), copy);
    }
    nodes.into_iter().for_each(|id| remove_if_unused(graph, id));
}

fn narrowed(graph: &mut Graph, root: NodeId, value: Value, dtype: DType) -> Value {
    let operation = cast(DType::F32, dtype);
    let stored = constant_of(graph, value).and_then(|tensor| compute(&operation, &[tensor]));
    let mut builder = Builder { graph, root };
    match stored {
        Some(tensor) => builder.constant_for(value.node, "weights", tensor),
        None => builder.add("narrowed", operation, &[value]),
    }
}
