use grapline_ir::FrameId;

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "constant-controls",
    summary: "Drops a control input of a constant if all its consumers already depend on that node.",
    numerics: Numerics::Exact,
    action: Action::Edges(Roots::Ops(&[Op::Const]), propose),
};

/// Each pair of a control input and a consumer costs one search.
const MAX_PAIRS: usize = 64;

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let node = &graph[root];
    ensure(node.controls().len() > 0, "it has no control input")?;
    ensure(!node.is_preserved() && node.control_users().len() == 0, "it is fetched or kept, or has control users")?;
    ensure(graph.frame(root) == FrameId::ROOT, "its control inputs keep it in a loop")?;
    ensure(node.controls().len() * node.uses().len() <= MAX_PAIRS, "it has too many edges to check")?;
    let depends_anyway = |consumer: NodeId, source: NodeId| {
        graph.implies_predecessors(consumer) && graph.depends_without(consumer, root, source)
    };
    let is_redundant = |&source: &NodeId| node.uses().iter().all(|used| depends_anyway(used.node, source));
    let redundant: SmallVec<[NodeId; 4]> = node.controls().filter(is_redundant).collect();
    ensure(!redundant.is_empty(), "a consumer depends on its control inputs only through it")?;
    Ok(Patch::remove_controls(redundant))
}
