use grapline_rewrite::{COPIED_BYTES, Deadness, Dependency, Rewiring, edges_of, stored_size};

use super::{
    loop_variable::{SEARCH_LIMIT, condition_variable},
    with_deadness,
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "entered-constant",
    summary: "Moves a constant into a TF1 loop, in place of its Enter.",
    numerics: Numerics::Exact,
    action: Action::Graph(|graph, rule| with_deadness(graph, rule, &[Op::Enter], propose)),
};

/// Replaces a constant `Enter` with the constant itself, or with a `NoOp` if nothing reads it.
fn propose(graph: &Editor, deadness: &Deadness, enter: NodeId) -> Result<Patch, Miss> {
    let (node, [outside]) = (&graph[enter], graph.operands(enter)?);
    ensure(node.is_constant_enter() && !node.is_preserved(), "it is kept, or is not loop-invariant")?;
    ensure(deadness.effect_before(enter) == Effect::Pure, "it follows a side effect")?;
    let loop_cond = deadness.loop_cond_of(graph.frame(enter)).or_miss("its loop has a nonstandard structure")?;
    let (entered, in_body) = (deadness.when(Dependency::Node(loop_cond)), deadness.when_cond_is(loop_cond, true));
    let are_all_in = |condition| node.successors().all(|user| deadness.when(Dependency::Node(user)).implies(condition));
    let is_with_loop = entered.implies(&deadness.when(Dependency::Node(enter))) && are_all_in(&entered);
    let is_guard = node.successors().any(|user| !is_gated_without(graph, deadness, user, enter));
    let is_same = entered == deadness.when(Dependency::Node(enter));
    ensure(is_with_loop && (is_same || !is_guard), "it is not alive exactly when the loop variables are")?;
    let source = if node.uses().is_empty() { None } else { Some(movable_constant(graph, outside)?) };
    let leader = condition_variable(graph, deadness, loop_cond, enter)?;
    // A dead consumer may be anywhere, even in the loop condition.
    let is_in_body = are_all_in(&in_body) && !is_guard && !node.successors().any(|user| deadness.is_dead(user));

    let mut rewiring = Rewiring::default();
    let gate = match is_in_body {
        true => rewiring.control_sources(&[Dependency::Value(leader.switch.output(1))], enter),
        false => vec![leader.merge.into()],
    };
    let operation = source.map_or(Operation::new(Op::NoOp), |source| graph[source].operation().clone());
    rewiring.replace(enter, operation, &[], &gate);
    Ok(rewiring.into())
}

/// Whether `user` would be dead in the same cases without its edges from `source`.
fn is_gated_without(graph: &Editor, deadness: &Deadness, user: NodeId, source: NodeId) -> bool {
    let others = deadness.when_all(edges_of(graph, user).take(SEARCH_LIMIT).filter(|edge| edge.node() != source));
    !graph[user].op().is_merge()
        && graph.output_implies_done(user)
        && others.implies(&deadness.when(Dependency::Node(user)))
}

/// The `Const` that `value` comes from, if it is small or has no other consumer.
fn movable_constant(graph: &Editor, mut value: Value) -> Result<NodeId, Miss> {
    let mut is_sole = graph.has_one_consumer(value.node);
    if graph[value.node].op() == Op::Switch && graph.is_pure(value.node) {
        value = graph[value.node].inputs()[0];
        is_sole &= graph.has_one_consumer(value.node);
    }
    let source = graph.producer(value, &[Op::Const])?;
    ensure(is_sole || stored_size(&graph[source]) <= COPIED_BYTES, "the constant is large, and has other users")?;
    Ok(source)
}
