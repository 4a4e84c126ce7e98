use super::identity_after;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "idle-branch",
    summary: "Removes a Merge of the two outputs of one Switch.",
    numerics: Numerics::Exact,
    action: Action::Edges(Roots::Ops(&[Op::Merge]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [a, b] = graph.operands(root)?.map(|input| identities::look_through(graph, input));
    ensure(a.node == b.node && a != b, "its inputs are not the two outputs of one Switch")?;
    let switch = graph.producer(a, &[Op::Switch])?;
    let (node, [data, _]) = (&graph[root], graph.operands(switch)?);
    ensure(!node.is_preserved() && graph.uses_of(root.output(1)).next().is_none(), "its value_index may be read")?;
    ensure(node.controls().len() == 0, "its control inputs would make it dead")?;
    Ok(identity_after(root, data, graph.dtype(data)?, &graph.lost_dependencies(switch, &[data], &[])))
}
