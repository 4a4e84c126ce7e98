use grapline_rewrite::{Deadness, Dependency, Rewiring, edges_of};

use super::{MAX_EDGES, at_each, needs_all_inputs};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "spare-switch",
    summary: "Removes a Switch whose readers are all in its branch through their other inputs.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let Some(deadness) = Deadness::of(graph) else { return };
    // Where either of two could go, it should be that of a constant, which other rules can then see.
    for wants_constant in [true, false] {
        at_each(graph, rule, &[Op::Switch], |graph, id| {
            let [data, _] = graph.operands(id)?;
            ensure(!wants_constant || graph.constant(data).is_ok(), "it has to wait its turn")?;
            propose(graph, &deadness, id)
        });
    }
}

fn propose(graph: &Editor, deadness: &Deadness, switch: NodeId) -> Result<Patch, Miss> {
    let (node, [data, predicate]) = (&graph[switch], graph.operands(switch)?);
    deadness.check_frame(graph, switch)?;
    ensure(graph.is_pure(switch) && !node.is_preserved(), "it is fetched, fed or kept, or reads a variable")?;
    ensure(node.controls().len() + node.control_users().len() == 0, "it has control edges")?;
    ensure(graph[predicate.node].op() != Op::LoopCond && !node.uses().is_empty(), "it belongs to a loop")?;
    // Another `Switch` on this predicate may take it from before a copy, and so not wait for what the copy does.
    let is_copy = matches!(graph[predicate.node].op(), Op::Identity | Op::Switch | Op::LogicalNot | Op::Enter);
    // And if the predicate is known, there need be no other.
    let is_awaited = !is_copy && graph.truth(predicate).is_err();
    ensure(is_awaited || deadness.upstream_effect(predicate.node) == Effect::Pure, "its predicate follows an effect")?;
    for &used in node.uses() {
        let consumer = &graph[used.node];
        ensure(needs_all_inputs(graph, used.node) && !consumer.op().is_control_flow(), "a reader needs it to be dead")?;
        ensure(consumer.device() == graph[data.node].device(), "it keeps a tensor from being sent in vain")?;
        let others = edges_of(graph, used.node).take(MAX_EDGES).filter(|edge| edge.node() != switch);
        let alive = deadness.when_all(others.chain([Dependency::Value(data)]));
        let is_implied = !alive.is_never() && alive.implies(&deadness.when_output(graph.value_read_by(used)));
        ensure(is_implied, "only it puts a reader in the branch")?;
    }
    let mut rewiring = Rewiring::default();
    rewiring.redirect_consumers(switch, &[Some(data.into()); 2]);
    rewiring.remove_if_unused(switch);
    Ok(rewiring.into())
}
