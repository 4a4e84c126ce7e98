use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "involution",
    summary: "Cancels two consecutive Neg, LogicalNot, Invert, Conj or equal ReverseV2 ops. At `fast`, also two Reciprocal ops.",
    numerics: Numerics::Exact,
    action: Action::Patch(
        Roots::Where(|op| op.is_involution() || matches!(op, Op::ReverseV2 | Op::Reciprocal)),
        propose,
    ),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let (outer, op) = (graph[root].inputs(), graph[root].op());
    let inner = graph[graph.producer(outer[0], &[op])?].inputs();
    match op {
        Op::ReverseV2 => ensure(graph.ints(outer[1])? == graph.ints(inner[1])?, "the two reverse different axes")?,
        Op::Reciprocal => {
            ensure(graph.allows(Numerics::Fast) && graph.dtype(inner[0])?.is_float(), "each Reciprocal rounds")?
        }
        _ => {}
    }
    Ok(Patch::forward(inner[0]))
}
