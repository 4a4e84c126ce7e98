use super::gather_row;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "list-of-tensor",
    summary: "Replaces a TensorListStack or TensorListGetItem of a TensorListFromTensor with the original tensor, or a Gather from it.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::TensorListStack, Op::TensorListGetItem]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let &[list, second, ..] = graph[root].inputs() else { return Err(Miss("it has the wrong number of inputs")) };
    let [tensor, element_shape] = graph.operands(graph.producer(list, &[Op::TensorListFromTensor])?)?;
    let dtype = graph.dtype(tensor)?;
    ensure(dtype == graph.dtype(root.into())?, "it asks for another dtype")?;
    if graph[root].op() == Op::TensorListGetItem {
        let gather = gather_row(dtype).filter(|_| graph.fact(second).rank() == Some(0));
        let gather = gather.or_miss("its elements are not numbers, or its index is not a scalar")?;
        return Ok(Patch::new().replace_root(gather, [tensor, second]));
    }
    // An empty list gets its shape from what is declared.
    let has_rows =
        graph.fact(tensor).dims().and_then(|dims| dims.first()).is_some_and(|&it| graph.shapes().is_positive(it));
    ensure(has_rows || second == element_shape, "the list may be empty, and its element shapes may differ")?;
    Ok(Patch::forward(tensor))
}
