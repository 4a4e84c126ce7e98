use grapline_ir::FrameId;
use grapline_rewrite::{Controls, Deadness, Dependency, edges_of};

use super::{MAX_EDGES, needs_all_inputs};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "implied-gates",
    summary: "Drops a control edge that has no side effect upstream, and only puts a node in a branch or a loop frame that it is already in.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let Some(deadness) = Deadness::of(graph) else { return };
    for id in graph.order() {
        if graph[id].controls().len() > 0 {
            _ = graph.attempt(rule, id, |graph| propose(graph, &deadness, id));
        }
    }
}

fn propose(graph: &Editor, deadness: &Deadness, id: NodeId) -> Result<Patch, Miss> {
    let (node, is_merge) = (&graph[id], graph[id].op().is_merge());
    ensure(is_merge || needs_all_inputs(graph, id), "it may run without some of its inputs")?;
    ensure(node.controls().len() <= MAX_EDGES && !deadness.is_dead(id), "it is dead, or has too many control inputs")?;
    let is_candidate = |&source: &NodeId| {
        deadness.effect_before(source) == Effect::Pure && deadness.check_frame(graph, source).is_ok()
    };
    let candidates: Controls = node.controls().filter(is_candidate).collect();
    let others = edges_of(graph, id).filter(|edge| !matches!(edge, Dependency::Node(it) if candidates.contains(it)));
    let mut alive = deadness.when_all(others);
    let mut has_frame = node.predecessors().count() > candidates.len();
    let mut redundant = Controls::new();
    // Prefer to drop the edge from an `Enter`, which may then be unused.
    let (enters, rest): (Controls, Controls) =
        candidates.iter().copied().partition(|&source| graph[source].op().is_enter());
    for source in rest.into_iter().chain(enters) {
        let gate = deadness.when(Dependency::Node(source));
        if (is_merge || alive.implies(&gate)) && (has_frame || graph.frame(source) == FrameId::ROOT) {
            redundant.push(source);
        } else {
            (alive, has_frame) = (alive.and(&gate), true);
        }
    }
    ensure(!redundant.is_empty(), "each control input follows a side effect, or puts it in a branch or a loop")?;
    Ok(Patch::remove_controls(redundant))
}
