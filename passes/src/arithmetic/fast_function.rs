use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "fast-function",
    summary: "Replaces `log(1 + x)`, `exp(x) - 1`, `log(softmax(x))` and `1 / sqrt(x)` with one op, and Pow by 2, 0.5, -0.5 or -1 with a cheaper one.",
    numerics: Numerics::Fast,
    action: Action::Patch(Roots::Ops(&[Op::Log, Op::Sub, Op::RealDiv, Op::Pow]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let inputs = graph[root].inputs();
    ensure(matches!(graph.dtype(inputs[0])?, DType::F32 | DType::F64), "its dtype is not float32 or float64")?;
    let is = |number: f64, value: Value, other: Value| {
        let is_number = constants::uniform_number(graph, value) == Some(number);
        ensure(is_number && shapes::broadcasts_to(graph, value, other), "its constant differs, or may broadcast")
    };
    let call = |op, x: Value| Ok(Patch::new().replace_root(ops::typed(graph, op, x)?, [x]));
    let argument_of = |op, value| Ok(graph[graph.sole_producer(value, &[op])?].inputs()[0]);
    match graph[root].op() {
        Op::Log if graph[inputs[0].node].op() == Op::Softmax => {
            call(Op::LogSoftmax, argument_of(Op::Softmax, inputs[0])?)
        }
        Op::Log => ops::in_either_order(graph.operands(graph.sole_producer(inputs[0], Op::is_add)?)?, |x, one| {
            is(1.0, one, x).and_then(|()| call(Op::Log1p, x))
        }),
        Op::Sub => is(1.0, inputs[1], inputs[0]).and_then(|()| call(Op::Expm1, argument_of(Op::Exp, inputs[0])?)),
        Op::RealDiv => is(1.0, inputs[0], inputs[1]).and_then(|()| call(Op::Rsqrt, argument_of(Op::Sqrt, inputs[1])?)),
        _ => {
            let powers = [(2.0, Op::Square), (0.5, Op::Sqrt), (-0.5, Op::Rsqrt), (-1.0, Op::Reciprocal)];
            let found = powers.into_iter().find(|&(exponent, _)| is(exponent, inputs[1], inputs[0]).is_ok());
            call(found.or_miss("no op computes this power")?.1, inputs[0])
        }
    }
}
