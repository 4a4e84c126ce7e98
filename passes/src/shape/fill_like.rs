use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "fill-like",
    summary: "Turns a Fill of zeros or ones, with the shape and dtype of another tensor, into ZerosLike or OnesLike.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Fill]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [dims, value] = graph.operands(root)?;
    let [like] = graph.operands(graph.sole_producer(dims, &[Op::Shape])?)?;
    let dtype = graph.dtype(value)?;
    ensure(graph.dtype(like)? == dtype, "the tensor has another dtype")?;
    let is = |number| constants::scalar_of(dtype, number).is_ok_and(|it| graph.tensor(value) == Ok(it));
    ensure(is(0) || is(1), "its value is neither 0 nor 1")?;
    Ok(Patch::new().replace_root(ops::typed(graph, if is(0) { Op::ZerosLike } else { Op::OnesLike }, like)?, [like]))
}
