use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "idle-controls",
    summary: "Drops a control edge from a node that always runs and has no side effect upstream.",
    numerics: Numerics::Exact,
    action: Action::Edges(Roots::Where(|_| true), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    ensure(graph[root].controls().len() > 0, "it has no control input")?;
    // An unknown op may give its control inputs a meaning, so they are kept.
    ensure(graph[root].matches_signature(), "its op is unknown, or it does not fit the op's signature")?;
    let redundant: Vec<_> = graph[root].controls().filter(|&source| graph.is_trivial_dep(source)).collect();
    ensure(!redundant.is_empty(), "each control input follows a side effect, a branch or a loop")?;
    // The safeguard for a loop's unused resource draws such an edge.
    let is_marked = |id: &NodeId| graph[*id].is_marked_do_not_remove();
    ensure(!(is_marked(&root) && redundant.iter().any(is_marked)), "both ends have _grappler_do_not_remove")?;
    Ok(Patch::remove_controls(redundant))
}
