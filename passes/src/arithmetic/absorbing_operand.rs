use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "absorbing-operand",
    summary: "Replaces integer `x * 0`, `x && false` and `x || true` with the constant result. At `fast`, also float `x * 0`.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Mul, Op::LogicalAnd, Op::LogicalOr, Op::BitwiseAnd]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    ops::in_either_order(graph.operands(root)?, |other, absorbing| {
        let wanted = if graph[root].op() == Op::LogicalOr { 1.0 } else { 0.0 };
        ensure(constants::uniform_number(graph, absorbing) == Some(wanted), "no operand is an absorbing constant")?;
        ensure(!graph.dtype(other)?.is_float() || graph.allows(Numerics::Fast), "a float may be NaN, inf or negative")?;
        if shapes::broadcasts_to(graph, other, absorbing) {
            return Ok(Patch::forward(absorbing));
        }
        ensure(shapes::broadcasts_to(graph, absorbing, other), "each operand may broadcast the other")?;
        let like = if wanted == 0.0 { Op::ZerosLike } else { Op::OnesLike };
        Ok(Patch::new().replace_root(ops::typed(graph, like, other)?, [other]))
    })
}
