use super::check_refused;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "reciprocal",
    summary: "Expands an Rsqrt or a division into ops that use Reciprocal.",
    numerics: Numerics::Fast,
    action: Action::Patch(Roots::Ops(&[Op::Rsqrt, Op::RealDiv]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let (mut patch, dtype) = (Patch::new(), graph.dtype(root.into())?);
    ensure(dtype.is_float(), "its dtype is not a float")?;
    let typed = |op| Operation::new(op).with("T", dtype);
    if let Ok([dividend, divisor]) = graph.operands(root) {
        let inverse = patch.add("inverse", typed(Op::Reciprocal), [divisor]);
        return Ok(patch.replace_root(typed(Op::Mul), [inverse, dividend.into()]));
    }
    let square_root = patch.add("root", typed(Op::Sqrt), graph.operands::<1>(root)?);
    Ok(patch.replace_root(typed(Op::Reciprocal), [square_root]))
}
