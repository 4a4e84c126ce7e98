use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unread-nodes",
    summary: "Removes a NoOp, or an op without effect whose outputs nobody reads; what waited for it waits for its inputs.",
    numerics: Numerics::Exact,
    action: Action::Edges(Roots::Where(|_| true), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    ensure(graph[root].control_users().len() > 0, "no control edge leaves it")?;
    Ok(Patch::remove_unread())
}
