//! Grappler runs on every model that TensorFlow loads with default settings. This sets `_grappler_do_not_remove` on the
//! nodes that it would get wrong.

use grapline_ir::{Attr, DO_NOT_REMOVE, Effect, Graph, Node, NodeId, Op, Program, Value};
use grapline_shapes::{Dim, Import};

use crate::CallGraph;

fn protect(graph: &mut Graph, ids: Vec<NodeId>) {
    for id in ids {
        if graph[id].explicit_attr(DO_NOT_REMOVE).is_none() {
            graph.edit_attrs(id, |operation| operation.set_attr(Attr::new(DO_NOT_REMOVE, true.into())));
        }
    }
}

/// The remapper fuses a Conv2D or MatMul with its bias even where the fused kernel is wrong: it has no grouped
/// convolution, and returns zeros without the bias when the inner dimension is empty.
pub(super) fn prevent_broken_fusions(graph: &mut Graph, import: &Import) {
    let is_broken_by_fusion = |linear: &Node| {
        let [data, weights] = linear.inputs() else { return None };
        let size =
            |value: &Value, axis: usize| Some(import.fact(*value).dims()?.get(axis).copied().and_then(Dim::known));
        Some(match linear.op() {
            Op::Conv2D => linear.is_channels_last() && size(data, 3)?? != size(weights, 2)??,
            _ => {
                let [left, right] = linear.transposes()?;
                size(data, (!left).into())?.or(size(weights, right.into())?).is_none_or(|terms| terms == 0)
            }
        })
    };
    let linear_ops = graph.nodes_of(|op| matches!(op, Op::Conv2D | Op::MatMul));
    let at_risk =
        linear_ops.filter(|&(_, linear)| is_broken_by_fusion(linear) == Some(true) && is_newly_biased(graph, linear));
    protect(graph, at_risk.map(|(id, _)| id).collect());
}

fn is_newly_biased(graph: &Graph, linear: &Node) -> bool {
    let consumer_of = |node: &Node| if let [only] = node.uses() { Some(&graph[only.node]) } else { None };
    let mut consumers = std::iter::successors(consumer_of(linear), |&node| consumer_of(node));
    let consumer = consumers.find(|node| !matches!(node.op(), Op::Identity | Op::Squeeze));
    consumer.is_some_and(|consumer| {
        (consumer.op() == Op::BiasAdd || consumer.op().is_batch_norm())
            && !(consumer.is_pristine() && linear.is_pristine())
    })
}

/// A rewrite that drops a checked input keeps a control dependency on it. Grappler removes an `EnsureShape` that has
/// only control users, since the op is not stateful.
pub(super) fn keep_checks(graph: &mut Graph, library: &Program, calls: &CallGraph) {
    let is_stateless_check = |node: &Node| {
        let is_stateless = node.signature().is_some_and(|signature| !signature.definition().is_stateful);
        is_stateless && calls.effect_of(library, node) == Effect::Checks
    };
    let checks =
        graph.nodes_of(|op| op == Op::EnsureShape || op.is_call()).filter(|(_, node)| is_stateless_check(node));
    let mut checks: Vec<_> = checks.map(|(id, _)| id).collect();
    if checks.is_empty() {
        return;
    }
    let mut is_awaited = vec![false; graph.id_bound()];
    let edited = graph.nodes().filter(|(_, node)| !node.is_pristine());
    let mut pending: Vec<_> = edited.flat_map(|(_, node)| node.controls()).collect();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_awaited[id.index()], true) {
            pending.extend(graph[id].inputs().iter().map(|input| input.node));
        }
    }
    checks.retain(|id| is_awaited[id.index()]);
    protect(graph, checks);
}
