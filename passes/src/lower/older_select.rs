use super::{check_refused, with_op_version};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "older-select",
    summary: "Turns a SelectV2 into a Select, after a BroadcastTo for each operand that is smaller than the result.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::SelectV2]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let operands: [Value; 3] = graph.operands(root)?;
    let is_whole = |value: Value| shapes::have_same_shape(graph, value, root.into());
    let whole = operands.into_iter().find(|&value| is_whole(value)).or_miss("no operand has the result's shape")?;

    let (mut patch, mut shape, mut inputs) = (Patch::new(), None, Vec::new());
    for (index, operand) in operands.into_iter().enumerate() {
        // Select takes a scalar condition as it is, but would match a vector with the first axis.
        if is_whole(operand) || index == 0 && graph.fact(operand).rank() == Some(0) {
            inputs.push(operand.into());
            continue;
        }
        let is_simple = graph.fact(operand).rank() == Some(0) || graph.dims(whole)?.len() <= shapes::MAX_BROADCAST_RANK;
        ensure(is_simple, "BroadcastTo may not take so many axes")?;
        let shape_of = Operation::new(Op::Shape).with("T", graph.dtype(whole)?);
        let shape = *shape.get_or_insert_with(|| patch.add("shape", shape_of, [whole]));
        inputs.push(patch.add("broadcast", ops::typed(graph, Op::BroadcastTo, operand)?, [operand.into(), shape]));
    }
    Ok(patch.replace_root(with_op_version(&graph[root], Op::Select)?, inputs))
}
