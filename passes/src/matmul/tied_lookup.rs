//! Once a `ResourceGather` has run on a variable, TensorFlow copies the whole variable in each `ReadVariableOp`.

use super::check_runs_in_tensorflow;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "tied-lookup",
    summary: "Turns a ResourceGather into a read and a GatherV2 if a product reads the same variable whole, as with tied embeddings. That read then copies nothing.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::ResourceGather]), propose),
};

/// How many consumers of a variable, or of a read, are looked at.
const SEARCH_LIMIT: usize = 32;

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let ([handle, indices], dtype) = (graph.operands(root)?, graph.dtype(root.into())?);
    let is_variable = graph[handle.node].op() == Op::VarHandleOp && !graph[handle.node].is_fed();
    ensure(
        is_variable && graph[root].int("batch_dims") == Some(0),
        "it is not a plain lookup in a variable of this graph",
    )?;
    let consumers = |id: NodeId| graph[id].uses().iter().take(SEARCH_LIMIT).map(|used| used.node);
    let is_product = |id: NodeId| graph[id].op().is_matmul() || graph[id].op() == Op::Einsum;
    let mut reads = consumers(handle.node).filter(|&id| graph[id].op() == Op::ReadVariableOp);
    let is_tied = reads.any(|read| consumers(read).any(|id| is_product(id) || consumers(id).any(is_product)));
    ensure(is_tied && dtype.is_float(), "no product reads the whole variable")?;
    // The read no longer waits for the indices, so it must not matter when it runs.
    ensure(graph.is_trivial_dep(root), "it is ordered with a side effect")?;
    check_runs_in_tensorflow(graph, root)?;
    let mut patch = Patch::new().preserves_effects().keeps_gradients();
    let table = patch.add("table", Operation::new(Op::ReadVariableOp).with("dtype", dtype), [handle]);
    let axis = patch.constant("axis", Tensor::scalar(0i32));
    Ok(patch.replace_root(ops::gather(dtype, graph.dtype(indices)?), [table, indices.into(), axis]))
}
