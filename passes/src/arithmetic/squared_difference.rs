use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "squared-difference",
    summary: "Turns `(a - b)^2` of real numbers into one SquaredDifference.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Square, Op::Mul]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let inputs = graph[root].inputs();
    ensure(inputs.iter().all(|&input| input == inputs[0]), "it is not a square")?;
    let difference = graph.sole_producer(inputs[0], &[Op::Sub])?;
    let is_alike = matches!(graph.dtype(inputs[0])?, DType::F32 | DType::F64 | DType::I32 | DType::I64);
    ensure(is_alike, "in its dtype, SquaredDifference conjugates, rounds differently or does not exist")?;
    Ok(Patch::new()
        .replace_root(ops::typed(graph, Op::SquaredDifference, inputs[0])?, graph.operands::<2>(difference)?))
}
