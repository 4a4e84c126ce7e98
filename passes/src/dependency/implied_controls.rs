//! Transitive reduction of control edges.
//!
//! Sources are processed 128 at a time. One walk over the part of the topological order that their edges span sets a
//! bit on each node for every source that it is known to run after.

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "implied-controls",
    summary: "Drops a control edge that another path already implies (transitive reduction).",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

type Bits = u128;

/// The budget of edge visits per edge of the graph. Only thousands of very long control edges exhaust it.
const WORK_PER_EDGE: usize = 64;

fn run(graph: &mut Editor, rule: &Rule) {
    if !graph.has_control_edges() {
        return;
    }
    let implied = implied_nearby(graph);
    drop_edges(graph, rule, implied);
    let implied = implied_edges(&graph.order(), graph);
    drop_edges(graph, rule, implied);
}

fn drop_edges(graph: &mut Editor, rule: &Rule, mut implied: Vec<(NodeId, NodeId)>) {
    implied.sort_unstable();
    for edges in implied.chunk_by(|a, b| a.0 == b.0) {
        _ = graph.attempt(rule, edges[0].0, |_| Ok(Patch::remove_controls(edges.iter().map(|&(_, source)| source))));
    }
}

/// As (target, source). A node that depends on every side effect of a function would extend each walk to the end of the
/// order, though most of its sources lead to another of them within a few steps.
fn implied_nearby(graph: &Editor) -> Vec<(NodeId, NodeId)> {
    const MOST_STEPS: usize = 16;
    let is_wide = |id: &NodeId| graph[*id].controls().len() > Bits::BITS as usize && may_lose_controls(graph, *id);
    let mut implied = Vec::new();
    for target in graph.nodes().map(|(id, _)| id).filter(is_wide) {
        let awaited: FxHashSet<_> = graph[target].predecessors().collect();
        let leads_on = |source: NodeId| {
            let consumers =
                graph[source].uses().iter().map(|used| used.node).take_while(|_| graph.output_implies_done(source));
            let mut later = Vec::from_iter(graph[source].control_users().chain(consumers).take(MOST_STEPS));
            for step in 0..MOST_STEPS {
                match later.get(step) {
                    Some(&id) if id == target || !graph.implies_predecessors(id) => {}
                    Some(id) if awaited.contains(id) => return true,
                    Some(&id) => later.extend(graph[id].successors().take(MOST_STEPS)),
                    None => break,
                }
            }
            false
        };
        implied.extend(graph[target].controls().filter(|&source| leads_on(source)).map(|source| (target, source)));
    }
    implied
}

/// As (target, source).
fn implied_edges(order: &[NodeId], graph: &Editor) -> Vec<(NodeId, NodeId)> {
    let mut position = vec![0; graph.id_bound()];
    order.iter().enumerate().for_each(|(at, id)| position[id.index()] = at);
    // A second path has to leave the source by another edge.
    let is_source = |id: &NodeId| graph[*id].control_users().len() > 0 && graph[*id].successors().nth(1).is_some();
    let sources: Vec<_> = order.iter().copied().filter(is_source).collect();
    let edge_count: usize = order.iter().map(|&id| 1 + graph[id].inputs().len() + graph[id].controls().len()).sum();
    let mut work_left = (edge_count * WORK_PER_EDGE).max(1 << 24);

    let mut implied = Vec::new();
    let (mut own_bit, mut after) = (vec![0 as Bits; graph.id_bound()], vec![0 as Bits; graph.id_bound()]);
    for batch in sources.chunks(Bits::BITS as usize) {
        let targets = batch.iter().flat_map(|&source| graph[source].control_users());
        let first = position[batch[0].index()];
        let stretch = &order[first..=targets.map(|target| position[target.index()]).fold(first, usize::max)];
        batch.iter().enumerate().for_each(|(bit, source)| own_bit[source.index()] = 1 << bit);
        for &id in stretch {
            let node = &graph[id];
            let mut by_paths = node.predecessors().fold(0, |bits, source| bits | after[source.index()]);
            for input in node.inputs().iter().filter(|input| own_bit[input.node.index()] != 0) {
                by_paths |= if graph.output_implies_done(input.node) { own_bit[input.node.index()] } else { 0 };
            }
            if by_paths != 0 && may_lose_controls(graph, id) {
                let is_implied = |source: &NodeId| by_paths & own_bit[source.index()] != 0;
                implied.extend(node.controls().filter(is_implied).map(|source| (id, source)));
            }
            if graph.implies_predecessors(id) {
                after[id.index()] = node.controls().fold(by_paths, |bits, source| bits | own_bit[source.index()]);
            }
            work_left = work_left.saturating_sub(1 + node.inputs().len() + node.controls().len());
        }
        if work_left == 0 {
            break;
        }
        stretch.iter().for_each(|id| after[id.index()] = 0);
        batch.iter().for_each(|source| own_bit[source.index()] = 0);
    }
    implied
}

/// A `Merge` does not depend on all its data inputs, and neither does each part of a call that TensorFlow inlines.
fn may_lose_controls(graph: &Editor, id: NodeId) -> bool {
    let op = graph[id].op();
    graph[id].controls().len() > 0 && !(op.is_merge() || op.is_call() || matches!(op, Op::ControlTrigger | Op::Other))
}
