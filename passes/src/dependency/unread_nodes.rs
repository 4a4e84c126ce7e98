use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unread-nodes",
    summary: "Removes a NoOp, or an op without side effects whose outputs are unused. Its control users depend on its inputs instead.",
    numerics: Numerics::Exact,
    action: Action::Edges(Roots::Where(|_| true), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    ensure(graph[root].control_users().len() > 0, "it has no control users")?;
    Ok(Patch::remove_unread())
}
