use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "flattened-reduction",
    summary: "Reduces over all axes of a tensor, in place of flattening it first.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(Op::is_reduction), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [flat, axes] = graph.operands(root)?;
    let [source, _] = graph.operands(graph.producer(flat, &[Op::Reshape])?)?;
    let is_whole = graph.dims(root.into())?.is_empty() && graph.constant(axes).is_ok() && !graph.dims(flat)?.is_empty();
    ensure(is_whole, "it does not reduce to a scalar")?;
    // TensorFlow's kernel joins neighbouring axes that it reduces, so the elements meet in the same order.
    let all_axes: Vec<_> = (0..graph.dims(source)?.len() as i64).collect();
    let mut patch = Patch::new();
    let axes = patch.constant("axes", constants::int_vector(&all_axes)?);
    Ok(patch.replace_root(graph[root].operation().clone().with("Tidx", DType::I32), [source.into(), axes]))
}
