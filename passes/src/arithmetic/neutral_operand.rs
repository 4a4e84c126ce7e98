use super::zero_sign;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "neutral-operand",
    summary: "Removes `x * 1`, `x / 1`, `x - 0`, `x && true` and the like; `x + 0.0` only if the sign of a zero is unobservable. At `fast`, also any `x + 0.0`, and float `pow(x, 1)`.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(is_root), propose),
};

fn is_root(op: Op) -> bool {
    use Op::*;
    op.is_add()
        || matches!(op, BiasAdd | Sub | Mul | Div | RealDiv | FloorDiv | TruncateDiv | Pow)
        || matches!(op, LogicalAnd | LogicalOr | BitwiseOr | BitwiseXor | LeftShift | RightShift)
}

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [left, right] = graph.operands(root)?;
    match graph[root].op().is_commutative() {
        true => ops::in_either_order([left, right], |kept, other| without(graph, root, kept, other)),
        false => without(graph, root, left, right),
    }
}

fn without(graph: &Editor, root: NodeId, kept: Value, other: Value) -> Result<Patch, Miss> {
    use Op::*;
    let (op, is_float) = (graph[root].op(), graph.dtype(kept)?.is_float());
    let number = constants::uniform_number(graph, other).or_miss("no operand is a uniform real constant")?;
    let neutral = if matches!(op, Mul | Div | RealDiv | FloorDiv | TruncateDiv | Pow | LogicalAnd) { 1.0 } else { 0.0 };
    ensure(number == neutral, "no operand is neutral")?;
    ensure(op == BiasAdd || shapes::broadcasts_to(graph, other, kept), "the neutral operand may broadcast the other")?;
    match op {
        FloorDiv | TruncateDiv => ensure(!is_float, "for floats, it rounds to an integer")?,
        Pow => ensure(!is_float || graph.allows(Numerics::Fast), "TensorFlow's kernel may round even a first power")?,
        // -0.0 + 0.0 is 0.0, and so is -0.0 - -0.0.
        Add | AddV2 | BiasAdd | Sub if is_float && number.is_sign_negative() == (op == Sub) => {
            let is_hidden = || zero_sign::is_never_negative(graph, kept) || zero_sign::is_unobservable(graph, root);
            ensure(graph.allows(Numerics::Fast) || is_hidden(), "it turns -0.0 into 0.0, and that may be observable")?;
        }
        _ => {}
    }
    Ok(Patch::forward(kept))
}
