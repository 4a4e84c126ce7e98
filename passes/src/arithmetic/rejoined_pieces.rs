use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "rejoined-pieces",
    summary: "Removes a Pack or a Concat of all the outputs of an Unpack or a Split, in order.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Pack, Op::ConcatV2]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let (pieces, axis) = ops::joined_inputs(graph, root)?;
    let splits: &[Op] = if graph[root].op() == Op::Pack { &[Op::Unpack] } else { &[Op::Split, Op::SplitV] };
    let split = graph.producer(*pieces.first().or_miss("it has no operands")?, splits)?;
    let all_outputs = (0..graph[split].output_count().unwrap_or(0)).map(|port| split.output(port));
    ensure(all_outputs.eq(pieces.iter().copied()), "its operands are not all the outputs of the split, in order")?;
    let (whole, split_axis) = ops::split_input(graph, split)?;
    ensure(shapes::is_same_axis(graph, whole, axis, split_axis), "its axis is not that of the split")?;
    Ok(Patch::forward(whole))
}
