use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unread-nodes",
    summary: "Removes a NoOp, or an op without effect whose outputs nobody reads; what waited for it waits for its inputs.",
    numerics: Numerics::Exact,
    action: Action::Edit(Roots::Where(|_| true), edit),
};

fn edit(graph: &mut Editor, root: NodeId) -> Result<(), Miss> {
    ensure(graph[root].control_users().len() > 0, "no control edge leaves it")?;
    graph.drop_unread(root)
}
