//! TF1 control flow.
//!
//! A fixed-point iteration: a loop's `Merge` is assumed to keep its incoming fact. Whatever the back edge contradicts
//! becomes a hole, and so a per-iteration symbol, until the assumption holds.

use grapline_ir::{Graph, NodeId, Value};
use petgraph::{algo::kosaraju_scc, graph::DiGraph};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{Inference, Scope};
use crate::{
    Dim, Fact,
    algebra::{Bounds, Symbols},
    table::{Outputs, Table, UNKNOWN},
};

/// After this many rounds, nothing is assumed about a loop's variables.
pub(super) const MAX_ROUNDS: usize = 12;

impl Inference<'_> {
    pub(super) fn graph_with_loops(&mut self, scope: &Scope, table: &mut Table) {
        let graph = scope.graph;
        let order = graph.topological_order();
        let mut positions = vec![Default::default(); graph.id_bound()];
        let mut edges = DiGraph::<NodeId, ()>::with_capacity(order.len(), order.len() * 2);
        for &id in &order {
            positions[id.index()] = edges.add_node(id);
        }
        // With edges from consumers to producers, the strongly connected components come in topological order.
        for &id in &order {
            for input in graph[id].inputs() {
                edges.add_edge(positions[id.index()], positions[input.node.index()], ());
            }
        }
        for mut component in kosaraju_scc(&edges) {
            if let [only] = component[..] {
                self.record(scope, table, edges[only]);
            } else {
                component.sort_unstable();
                self.cycle(scope, table, &component.into_iter().map(|position| edges[position]).collect::<Vec<_>>());
            }
        }
    }

    fn cycle(&mut self, scope: &Scope, table: &mut Table, nodes: &[NodeId]) {
        let graph = scope.graph;
        let mut assumed = FxHashMap::<NodeId, Fact>::default();
        for round in 0..=MAX_ROUNDS {
            for &id in nodes {
                if back_edges(graph, id).next().is_none() {
                    self.record(scope, table, id);
                    continue;
                }
                let is_assumable = round < MAX_ROUNDS && graph[id].matches_signature() && !graph[id].is_fed();
                let mut fact = if is_assumable { entering(graph, table, id) } else { Fact::unknown() };
                // What enters an inner loop has new symbols in each round, so only the holes are carried over.
                if let Some(before) = assumed.get(&id) {
                    fact = fact.zip(before, |now, before| if before == Dim::HOLE { before } else { now });
                }
                assumed.insert(id, fact.clone());
                let outputs = table.outputs_mut(id);
                *outputs = merge_outputs(fact, self.symbols, graph[id].inputs().len());
                outputs.retain(|_| is_assumable);
                outputs.iter_mut().for_each(|fact| fact.complete(self.symbols));
            }
            let mut holds = true;
            for (&id, fact) in &mut assumed {
                let widened = with_back_edges(graph, table, id, fact.clone());
                holds &= widened == *fact;
                *fact = widened;
            }
            if holds {
                return;
            }
        }
    }
}

fn back_edges(graph: &Graph, merge: NodeId) -> impl Iterator<Item = Value> {
    graph[merge].inputs().iter().copied().filter(move |input| graph.is_back_edge(input.node, merge))
}

/// The join of a `Merge`'s inputs, excluding back edges.
fn entering(graph: &Graph, table: &Table, merge: NodeId) -> Fact {
    let inputs = graph[merge].inputs().iter().filter(|input| !graph.is_back_edge(input.node, merge));
    let joined = inputs.clone().map(|&input| table.of(input).clone()).reduce(|a, b| a.join(&b)).unwrap_or_default();
    // Only symbols that come through an `Enter` are loop-invariant.
    let is_invariant = inputs.clone().all(|input| graph[input.node].op().is_enter());
    if is_invariant || back_edges(graph, merge).next().is_none() { joined } else { joined.without_symbols() }
}

fn with_back_edges(graph: &Graph, table: &Table, merge: NodeId, entering: Fact) -> Fact {
    back_edges(graph, merge).fold(entering, |fact, edge| {
        let next = &graph[edge.node];
        let returning = next.inputs().first().filter(|_| !next.is_fed()).map_or(&UNKNOWN, |&input| table.of(input));
        join_with_later_iteration(&fact, returning, |_| false)
    })
}

/// Joins a fact that holds in every iteration with one whose symbols may belong to a single iteration.
///
/// A plain join keeps only dims of the first fact, but an empty list adopts the dims of whatever is stored in it.
pub(super) fn join_with_later_iteration(fact: &Fact, later: &Fact, is_invariant: impl Fn(Dim) -> bool) -> Fact {
    let joined = fact.join(later);
    let (Some(before), Some(after)) = (fact.handle(), joined.handle()) else { return joined };
    let held = before.held();
    let was_there = |dim| dim == before.length || held.dims().is_some_and(|dims| dims.contains(&dim));
    let after = after.map(|dim| if was_there(dim) || is_invariant(dim) { dim } else { dim.known_or_hole() });
    joined.with_handle(after)
}

/// The fact of a `Merge`, from its inputs' final facts instead of assumed ones.
pub(super) fn merged(graph: &Graph, table: &Table, merge: NodeId) -> Fact {
    with_back_edges(graph, table, merge, entering(graph, table, merge))
}

pub(super) fn merge_outputs(value: Fact, symbols: &mut Symbols, inputs: usize) -> Outputs {
    smallvec![value, Fact::of_dims(&[]).with_elements(&[symbols.fresh(Bounds::between(0, inputs as i64))])]
}

/// The fact of an `Exit`. It keeps only the symbols that entered the loop with the same loop variable.
pub(super) fn exited(graph: &Graph, table: &Table, exit: NodeId) -> Fact {
    let leaving = graph[exit].inputs()[0];
    let switch = Some(&graph[leaving.node]).filter(|node| node.op().is_switch());
    let merge = switch.and_then(|switch| switch.inputs().first()).map(|input| &graph[input.node]);
    let enter = merge.and_then(|merge| merge.inputs().iter().find(|input| graph[input.node].op().is_enter()));
    let entered = enter.map_or(&UNKNOWN, |&enter| table.of(enter));
    let has_entered = |dim| [entered.dims(), entered.elements()].into_iter().flatten().any(|dims| dims.contains(&dim));
    table.of(leaving).map(|dim, _| if has_entered(dim) { dim } else { dim.known_or_hole() })
}
