use super::check_refused;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "plain-reshape",
    summary: "Turns a Squeeze or an ExpandDims into a Reshape, where at most one size is unknown.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Squeeze, Op::ExpandDims]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let (mut patch, source) = (Patch::new(), graph[root].inputs()[0]);
    let shape = patch.constant("shape", shapes::reshape_target(graph.dims(root.into())?)?);
    Ok(patch.replace_root(ops::reshape(graph.dtype(source)?), [source.into(), shape]))
}
