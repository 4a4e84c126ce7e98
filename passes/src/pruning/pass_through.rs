use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "pass-through",
    summary: "Replaces an Identity, StopGradient, PreventGradient, Snapshot or one-input AddN with its input.",
    numerics: Numerics::Exact,
    action: Action::Patch(
        Roots::Ops(&[Op::Identity, Op::StopGradient, Op::PreventGradient, Op::Snapshot, Op::AddN]),
        propose,
    ),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let has_control_edges = graph[root].controls().len() + graph[root].control_users().len() > 0;
    ensure(!has_control_edges || graph[root].op() != Op::Identity, "it has control edges, which `dependency` handles")?;
    identities::bypass(graph, root)
}
