use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "kept-axes",
    summary: "Folds a Reshape, ExpandDims or Squeeze after a reduction into the reduction's `keep_dims`.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(Op::only_reshapes), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let reduction = graph.sole_producer(graph[root].inputs()[0], Op::is_reduction)?;
    let ([source, axes], keeps) = (graph.operands(reduction)?, graph[reduction].keep_dims() == Some(false));
    let reduced = graph.ints(axes)?.into_iter().map(|axis| shapes::axis_of(graph, source, axis));
    let reduced = reduced.collect::<Result<Vec<_>, _>>()?;
    let sizes = graph.dims(source)?.iter().enumerate();
    let sizes = sizes
        .filter_map(|(axis, &size)| if reduced.contains(&axis) { keeps.then_some(Dim::of(1)) } else { Some(size) });
    ensure(sizes.eq(graph.dims(root.into())?.iter().copied()), "it may not just restore or drop the reduced axes")?;
    Ok(Patch::new().replace_root(graph[reduction].operation().clone().with("keep_dims", keeps), [source, axes]))
}
