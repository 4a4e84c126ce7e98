use super::check_refused;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "simpler-arithmetic",
    summary: "Expands a float Neg, Sub, Square, SquaredDifference, BiasAdd or two-operand AddN into Add and Mul ops.",
    numerics: Numerics::Exact,
    action: Action::Patch(
        Roots::Ops(&[Op::Neg, Op::Sub, Op::Square, Op::SquaredDifference, Op::BiasAdd, Op::AddN]),
        propose,
    ),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    use Op::*;
    check_refused(graph, root)?;
    let (node, dtype) = (&graph[root], graph.dtype(root.into())?);
    let minus_one = match dtype {
        DType::F32 => Tensor::scalar(-1f32),
        DType::F64 => Tensor::scalar(-1f64),
        _ => return Err(Miss("its dtype is neither float32 nor float64")),
    };
    let typed = |op| Operation::new(op).with("T", dtype);
    let add = typed(if target_allows(graph, &typed(AddV2), node.inputs()) { AddV2 } else { Add });

    let mut patch = Patch::new();
    let difference = |patch: &mut Patch, a: Value, b: Value| -> (Operation, [Operand; 2]) {
        if target_allows(graph, &typed(Sub), &[a, b]) {
            return (typed(Sub), [a.into(), b.into()]);
        }
        let factor = patch.constant("factor", minus_one.clone());
        (add.clone(), [patch.add("negated", typed(Mul), [b.into(), factor]), a.into()])
    };
    let (operation, inputs) = match (node.op(), node.inputs()) {
        (Neg, &[x]) => (typed(Mul), [x.into(), patch.constant("factor", minus_one.clone())]),
        (Sub, &[a, b]) => difference(&mut patch, a, b),
        (Square, &[x]) => (typed(Mul), [x.into(); 2]),
        (SquaredDifference, &[a, b]) => {
            let (operation, inputs) = difference(&mut patch, a, b);
            (typed(Mul), [patch.add("difference", operation, inputs); 2])
        }
        (BiasAdd, _) if !node.is_channels_last() => return Err(Miss("its channels are not last")),
        (BiasAdd | AddN, &[a, b]) => (add.clone(), [a.into(), b.into()]),
        _ => return Err(Miss("TensorFlow sums more than two operands in its own order")),
    };
    Ok(patch.replace_root(operation, inputs))
}
