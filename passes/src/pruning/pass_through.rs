use grapline_ir::DeviceName;

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "pass-through",
    summary: "Lets the readers of an Identity, StopGradient, PreventGradient, Snapshot or one-input AddN read its input.",
    numerics: Numerics::Exact,
    action: Action::Patch(
        Roots::Ops(&[Op::Identity, Op::StopGradient, Op::PreventGradient, Op::Snapshot, Op::AddN]),
        propose,
    ),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let has_control_edges = graph[root].controls().len() + graph[root].control_users().len() > 0;
    ensure(!has_control_edges || graph[root].op() != Op::Identity, "it has control edges, which `dependency` sees to")?;
    bypass(graph, root)
}

/// Forwards the one input of a node that does not change it.
pub(crate) fn bypass(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [input] = graph.operands(root)?;
    let (from, to) = (graph[input.node].device(), graph[root].device());
    let moves = from.zip(to).is_some_and(|(from, to)| from != to && DeviceName::parse(from) != DeviceName::parse(to));
    ensure(!moves || graph[root].uses().len() < 2, "it brings a tensor to another device once, for several readers")?;
    Ok(Patch::forward(input))
}
