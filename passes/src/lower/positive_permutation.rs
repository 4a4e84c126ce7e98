use grapline_eval::geometry::normalize_axis;

use super::check_refused;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "positive-permutation",
    summary: "Replaces the negative axes in the perm of a Transpose with positive ones.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(Op::is_transpose), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    counted_from_start(graph, root)
}

pub(super) fn counted_from_start(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [source, order] = graph.operands(root)?;
    let order = graph.ints(order)?;
    ensure(order.iter().any(|&axis| axis < 0), "it is rejected for another reason")?;
    let order: Option<Vec<_>> = order.iter().map(|&axis| normalize_axis(axis, order.len())).collect();
    let mut patch = Patch::new();
    let order = patch.constant("order", perm::to_tensor(&order.or_miss("an axis is out of range")?));
    Ok(patch.replace_root(graph[root].operation().clone().with("Tperm", DType::I32), [source.into(), order]))
}
