use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "same-operands",
    summary: "Replaces the And, Or, Maximum or Minimum of a tensor and itself with that tensor.",
    numerics: Numerics::Exact,
    action: Action::Patch(
        Roots::Ops(&[Op::LogicalAnd, Op::LogicalOr, Op::BitwiseAnd, Op::BitwiseOr, Op::Maximum, Op::Minimum]),
        propose,
    ),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [a, b] = graph.operands(root)?;
    ensure(a == b, "its operands are different tensors")?;
    Ok(Patch::forward(a))
}
