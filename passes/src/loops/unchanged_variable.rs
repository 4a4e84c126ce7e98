use grapline_ir::Attr;
use grapline_rewrite::{Deadness, Dependency, Rewiring};

use super::{
    loop_variable::{LoopVariable, condition_variable, is_plain_exit, loop_variable},
    with_deadness,
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unchanged-variable",
    summary: "Turns a TF1 loop variable that never changes into a loop invariant.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    with_deadness(graph, rule, &[Op::Merge], |graph, deadness, id| {
        let variable = loop_variable(graph, deadness, id)?;
        let [returning] = graph.operands(variable.next)?;
        ensure(identities::look_through(graph, returning) == variable.switch.output(1), "the body changes it")?;
        ensure(graph[variable.next].controls().len() == 0, "it has a control dependency in the loop body")?;
        make_invariant(graph, deadness, variable)
    });
}

/// Makes the variable's `Enter` constant, and replaces its `Exit` with the initial value.
fn make_invariant(graph: &Editor, deadness: &Deadness, variable: LoopVariable) -> Result<Patch, Miss> {
    let LoopVariable { enter, merge, switch, loop_cond, .. } = variable;
    let leader = condition_variable(graph, deadness, loop_cond, merge)?;
    let ([initial], dtype) = (graph.operands(enter)?, graph.dtype(enter.into())?);
    let exits: Vec<_> = graph.uses_of(switch.into()).map(|used| used.node).collect();
    let is_usual = exits.iter().all(|&id| is_plain_exit(graph, id)) && graph[switch].control_users().len() == 0;
    ensure(is_usual && graph[enter].uses().len() == 1, "it is kept, carries a reference, or has unusual edges")?;

    let (mut rewiring, identity) = (Rewiring::default(), Operation::new(Op::Identity).with("T", dtype));
    if let Some(&first) = exits.first() {
        let ended = exit_of(graph, &mut rewiring, leader, first)?;
        let controls = Vec::from_iter(graph[enter].controls().map(Operand::from).chain([ended]));
        exits.iter().for_each(|&exit| rewiring.replace(exit, identity.clone(), &[initial.into()], &controls));
    }
    rewiring.set_attr(enter, Attr::new("is_constant", true.into()));
    let in_body = rewiring.control_sources(&[Dependency::Value(leader.switch.output(1))], switch);
    rewiring.redirect_consumers(switch, &[None, Some(switch.into())]);
    rewiring.replace(switch, identity.clone(), &[merge.into()], &in_body);
    rewiring.replace(merge, identity, &[enter.into()], &[leader.merge.into()]);
    Ok(rewiring.into())
}

/// The variable's `Exit`, which is added beside `outside` if need be.
fn exit_of(graph: &Editor, rewiring: &mut Rewiring, variable: LoopVariable, outside: NodeId) -> Result<Operand, Miss> {
    let (leaving, name) = (variable.switch.into(), format!("{}/exit", graph[variable.switch].name()));
    let exit = Operation::new(Op::Exit).with("T", graph.dtype(leaving)?);
    let present = graph.uses_of(leaving).map(|used| used.node).find(|&id| is_plain_exit(graph, id));
    Ok(present.map_or_else(|| rewiring.add(outside, name, exit, &[leaving.into()], &[]), Operand::from))
}
