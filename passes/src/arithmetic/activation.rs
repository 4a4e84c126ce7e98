use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "activation",
    summary: "Turns `max(x, a * x)` into LeakyRelu for a slope up to 1, and `min(Relu(x), 6)` into Relu6.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Maximum, Op::Minimum]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let operands = graph.operands(root)?;
    ensure(graph.dtype(operands[0])? == DType::F32, "its dtype is not float32")?;
    match graph[root].op() {
        Op::Maximum => ops::in_either_order(operands, |x, scaled| leaky_relu(graph, x, scaled)),
        _ => ops::in_either_order(operands, |rectified, bound| relu6(graph, rectified, bound)),
    }
}

fn leaky_relu(graph: &Editor, x: Value, scaled: Value) -> Result<Patch, Miss> {
    ops::in_either_order(graph.operands(graph.sole_producer(scaled, &[Op::Mul])?)?, |factor, slope| {
        ensure(factor == x, "the Mul does not scale the other operand")?;
        let alpha = constants::uniform_number(graph, slope).or_miss("the slope is not a uniform constant")? as f32;
        ensure((f32::MIN_POSITIVE..=1.0).contains(&alpha), "the slope is not between 0 and 1")?;
        ensure(shapes::broadcasts_to(graph, slope, x), "the slope may broadcast the other operand")?;
        Ok(Patch::new().replace_root(ops::typed(graph, Op::LeakyRelu, x)?.with("alpha", alpha), [x]))
    })
}

fn relu6(graph: &Editor, rectified: Value, bound: Value) -> Result<Patch, Miss> {
    let [x] = graph.operands(graph.sole_producer(rectified, &[Op::Relu])?)?;
    ensure(constants::uniform_number(graph, bound) == Some(6.0), "the bound is not 6")?;
    ensure(shapes::broadcasts_to(graph, bound, x), "the bound may broadcast the other operand")?;
    Ok(Patch::new().replace_root(ops::typed(graph, Op::Relu6, x)?, [x]))
}
