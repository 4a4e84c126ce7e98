use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "flattened-reduction",
    summary: "Removes the Reshape before a reduction to a scalar, and reduces over all the original axes.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(Op::is_reduction), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [flat, axes] = graph.operands(root)?;
    let [source, _] = graph.operands(graph.producer(flat, &[Op::Reshape])?)?;
    let is_whole = graph.dims(root.into())?.is_empty() && graph.constant(axes).is_ok() && !graph.dims(flat)?.is_empty();
    ensure(is_whole, "it does not reduce to a scalar")?;
    // TensorFlow's kernel merges adjacent reduced axes, so the order of the reduction stays the same.
    let all_axes: Vec<_> = (0..graph.dims(source)?.len() as i64).collect();
    let mut patch = Patch::new();
    let axes = patch.constant("axes", constants::int_vector(&all_axes)?);
    Ok(patch.replace_root(graph[root].operation().clone().with("Tidx", DType::I32), [source.into(), axes]))
}
