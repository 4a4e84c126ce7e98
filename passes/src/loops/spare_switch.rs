use grapline_rewrite::{Deadness, Dependency, Rewiring, edges_of};

use super::{MAX_EDGES, at_each, needs_all_inputs};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "spare-switch",
    summary: "Removes a Switch whose consumers are all in its branch already, through their other inputs.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let Some(deadness) = Deadness::of(graph) else { return };
    // Where either of two Switches could be removed, prefer that of a constant, which other rules can then fold.
    for wants_constant in [true, false] {
        at_each(graph, rule, &[Op::Switch], |graph, id| {
            let [data, _] = graph.operands(id)?;
            ensure(!wants_constant || graph.constant(data).is_ok(), "the Switches of constants are tried first")?;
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
    // Another `Switch` may read this predicate from before the forwarding op, and so lack that op's dependencies.
    let is_copy = matches!(graph[predicate.node].op(), Op::Identity | Op::Switch | Op::LogicalNot | Op::Enter);
    // And if the predicate is known, there need be no other.
    let is_awaited = !is_copy && graph.truth(predicate).is_err();
    ensure(
        is_awaited || deadness.effect_before(predicate.node) == Effect::Pure,
        "its predicate follows a side effect",
    )?;
    for &used in node.uses() {
        let consumer = &graph[used.node];
        ensure(needs_all_inputs(graph, used.node) && !consumer.op().is_control_flow(), "a consumer needs deadness")?;
        ensure(consumer.device() == graph[data.node].device(), "it avoids a needless transfer to another device")?;
        let others = edges_of(graph, used.node).take(MAX_EDGES).filter(|edge| edge.node() != switch);
        let alive = deadness.when_all(others.chain([Dependency::Value(data)]));
        let is_implied = !alive.is_never() && alive.implies(&deadness.when_output(graph.value_read_by(used)));
        ensure(is_implied, "only it puts a consumer in the branch")?;
    }
    let mut rewiring = Rewiring::default();
    rewiring.redirect_consumers(switch, &[Some(data.into()); 2]);
    rewiring.remove_if_unused(switch);
    Ok(rewiring.into())
}
