use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "repeated-function",
    summary: "Removes one of two consecutive unary ops if the other makes it redundant, as in `Relu(Relu(x))` or `Abs(Neg(x))`.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(|op| op.is_idempotent() || op == Op::Square), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    use Op::*;
    let [input] = graph.operands(root)?;
    let (outer, inner, dtype) = (graph[root].op(), graph[input.node].op(), graph.dtype(input)?);
    ensure(dtype.is_float() || dtype.is_integer(), "its dtype is not a float or an integer")?;
    ensure(graph.is_pure(input.node), "its input may be fed, or has a side effect")?;
    match (outer, inner) {
        _ if outer == inner && outer.is_idempotent() => Ok(Patch::forward(input)),
        _ if outer.rounds_to_integer() && inner.rounds_to_integer() => Ok(Patch::forward(input)),
        (Relu, Relu6) => Ok(Patch::forward(input)),
        // An integer square can wrap around.
        (Abs, Square | Exp | Sigmoid) if dtype.is_float() => Ok(Patch::forward(input)),
        (Relu6, Relu) | (Abs, Neg) | (Square, Neg | Abs) | (ZerosLike | OnesLike, ZerosLike | OnesLike) => {
            Ok(Patch::new().replace_root(graph[root].operation().clone(), graph.operands::<1>(input.node)?))
        }
        _ => Err(Miss("neither it nor the op before it is redundant")),
    }
}
