//! All the consumers of the weights change together, so that the model never holds both forms.

use super::can_rewrite;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "transposed-weights",
    summary: "Transposes the constant weights of a MatMul with `transpose_b` ahead of time. An embedding lookup in the same weights then reads columns. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let is_candidate = |node: &Node| node.flag("transpose_b") == Some(true) && node.inputs().len() == 2;
    let products = Vec::from_iter(graph.nodes_of(|op| op == Op::MatMul).filter(|(_, node)| is_candidate(node)));
    let mut products = Vec::from_iter(products.into_iter().map(|(id, node)| (id, node.inputs()[1])));
    let mut seen = FxHashSet::default();
    products.retain(|&(_, weights)| seen.insert(weights));
    for (first, weights) in products {
        let mut others = Vec::new();
        let outcome = graph.attempt(rule, first, |graph| {
            others = other_consumers(graph, first, weights)?;
            let (mut patch, dtype) = (Patch::new(), graph.dtype(weights)?);
            let tensor = graph.tensor(weights)?;
            let transposed = constants::compute(&ops::transpose(dtype), &[tensor, perm::to_tensor(&[1, 0])])?;
            let transposed = patch.constant("weights", transposed);
            Ok(reading(graph, first, patch, transposed)?.allow_growth())
        });
        for id in others.into_iter().filter(|_| outcome.is_ok()) {
            let transposed = graph[first].inputs()[1];
            _ = graph.attempt(rule, id, |graph| reading(graph, id, Patch::new(), transposed.into()));
        }
    }
}

fn other_consumers(graph: &Editor, first: NodeId, weights: Value) -> Result<Vec<NodeId>, Miss> {
    ensure(graph[weights.node].constant().is_some(), "its weights are not a constant")?;
    products::large_matrix(graph, weights)?;
    products::check_dtype(graph, first)?;
    let can_change = |id: NodeId, index: usize| match (graph[id].op(), index) {
        (Op::MatMul, 1) => graph[id].flag("transpose_b") == Some(true) && ops::is_on_cpu(graph, id),
        (Op::Gather | Op::GatherV2, 0) => looked_up_rank(graph, id).is_ok(),
        _ => false,
    };
    let uses = graph[weights.node].uses();
    let all_change = uses.iter().all(|used| can_change(used.node, used.index()) && can_rewrite(graph, used.node));
    ensure(all_change && !graph[weights.node].is_preserved(), "its weights are needed as they are")?;
    Ok(uses.iter().map(|used| used.node).filter(|&id| id != first).collect())
}

/// The rank of the indices, if the gather looks up rows.
fn looked_up_rank(graph: &Editor, gather: NodeId) -> Result<usize, Miss> {
    let (node, inputs) = (&graph[gather], graph[gather].inputs());
    let takes_rows = node.op() == Op::Gather || node.int("batch_dims") == Some(0) && graph.int(inputs[2])? == 0;
    ensure(takes_rows, "it does not look up rows")?;
    Ok(graph.dims(inputs[1])?.len())
}

/// Ends the patch with a form of the consumer that reads the `transposed` weights.
fn reading(graph: &Editor, consumer: NodeId, mut patch: Patch, transposed: Operand) -> Result<Patch, Miss> {
    let (node, dtype) = (&graph[consumer], graph.dtype(consumer.into())?);
    if node.op() == Op::MatMul {
        let product = node.operation().clone().with("transpose_b", false);
        return Ok(patch.replace_root(product, [node.inputs()[0].into(), transposed]).inexact());
    }
    let (indices, rank) = (node.inputs()[1], looked_up_rank(graph, consumer)?);
    let axis = patch.constant("axis", Tensor::scalar(1i32));
    let columns = patch.add("columns", ops::gather(dtype, graph.dtype(indices)?), [transposed, indices.into(), axis]);
    let order = patch.constant("perm", perm::to_tensor(&Vec::from_iter((1..=rank).chain([0]))));
    Ok(patch.replace_root(ops::transpose(dtype), [columns, order]))
}
