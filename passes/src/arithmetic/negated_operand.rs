use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "negated-operand",
    summary: "Turns `a + -b` into `a - b`, `a - -b` into `a + b`, `-a * -b` into `a * b`, and `-a * 2` into `a * -2`.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Add, Op::AddV2, Op::Sub, Op::Mul, Op::RealDiv]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [left, right] = graph.operands(root)?;
    let negated = |value| Ok::<_, Miss>(graph[graph.sole_producer(value, &[Op::Neg])?].inputs()[0]);
    match graph[root].op() {
        Op::Add | Op::AddV2 => ops::in_either_order([left, right], |a, b| {
            Ok(Patch::new().replace_root(ops::typed(graph, Op::Sub, a)?, [a, negated(b)?]))
        }),
        Op::Sub => Ok(Patch::new().replace_root(ops::typed(graph, addition(graph), left)?, [left, negated(right)?])),
        op => {
            // The most negative integer is its own negation, and a complex multiplication could change the sign of a
            // zero.
            let dtype = graph.dtype(left)?;
            ensure(dtype.is_float() || dtype.is_integer() && op == Op::Mul, "the signs do not cancel in its dtype")?;
            ensure(negated(left).or(negated(right)).is_ok(), "no operand is a Neg that only it reads")?;
            let mut patch = Patch::new();
            let mut opposite = |value| match negated(value) {
                Ok(plain) => Ok(Operand::from(plain)),
                Err(_) => {
                    let negative = constants::compute(&ops::typed(graph, Op::Neg, value)?, &[graph.tensor(value)?])?;
                    Ok(patch.constant("negated", negative))
                }
            };
            let operands = [opposite(left)?, opposite(right)?];
            Ok(patch.replace_root(graph[root].operation().clone(), operands))
        }
    }
}

/// A graph from before `AddV2` may be meant for a runtime that lacks it.
fn addition(graph: &Editor) -> Op {
    const FIRST_WITH_ADD_V2: i32 = 134;
    if graph.producer_version() < FIRST_WITH_ADD_V2 { Op::Add } else { Op::AddV2 }
}
