//! An Einsum transposes its operands in every run, unless they are laid out as its BatchMatMul needs them.

use super::check_runs_in_tensorflow;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "einsum-weights",
    summary: "Transposes the constant second operand of an Einsum ahead of time, so that its summed axes come before its own. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::Einsum]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [input, weights] = graph.operands(root)?;
    ensure(graph.constant(weights)?.count() >= products::MIN_WEIGHTS, "its weights are small")?;
    let (terms, output) =
        graph[root].text("equation").and_then(|it| it.split_once("->")).or_miss("it has no equation")?;
    let (first, own) = terms.split_once(',').or_miss("it has no equation")?;
    let labels = Vec::from_iter(own.chars());
    let is_plain = |label: &char| {
        label.is_ascii_alphabetic()
            && own.matches(*label).count() == 1
            && (first.contains(*label) || output.contains(*label))
    };
    let names_each_axis = labels.len() == graph.dims(weights)?.len() && labels.iter().all(is_plain);
    ensure(names_each_axis, "its weights have a diagonal, an ellipsis or a sum of their own")?;

    // TensorFlow's order: the batch, the summed axes, and the rest, each as they first appear in the equation.
    let mut order = Vec::from_iter(0..labels.len());
    order.sort_by_key(|&axis| match first.find(labels[axis]) {
        Some(place) => (usize::from(!output.contains(labels[axis])), place),
        None => (2, axis),
    });
    ensure(!perm::is_identity(&order), "its weights are in that order already")?;
    ensure(graph.has_one_consumer(weights.node), "its weights have other users")?;
    check_runs_in_tensorflow(graph, root)?;
    let (mut patch, dtype) = (Patch::new(), products::check_dtype(graph, root)?);
    let transposed = constants::compute(&ops::transpose(dtype), &[graph.tensor(weights)?, perm::to_tensor(&order)])?;
    let transposed = patch.constant("weights", transposed);
    let equation = format!("{first},{}->{output}", String::from_iter(order.iter().map(|&axis| labels[axis])));
    Ok(patch
        .replace_root(graph[root].operation().clone().with("equation", equation.as_str()), [input.into(), transposed]))
}
