use grapline_ir::Attr;
use grapline_rewrite::{Flow, Rewiring, Wait};

use super::{
    loop_variable::{LoopVariable, is_plain_exit, leading_variable, loop_variable},
    with_flow,
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unchanged-variable",
    summary: "Makes a loop constant of a first-generation loop variable that never changes.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    with_flow(graph, rule, &[Op::Merge], |graph, flow, id| {
        let variable = loop_variable(graph, flow, id)?;
        let [returning] = graph.operands(variable.next)?;
        ensure(identities::uncopied(graph, returning) == variable.switch.output(1), "the body changes it")?;
        ensure(graph[variable.next].controls().len() == 0, "it waits for something in the body")?;
        hold_constant(graph, flow, variable)
    });
}

/// Lets a variable that never changes enter its loop as a constant, and go past it to the readers of its `Exit`.
fn hold_constant(graph: &Editor, flow: &Flow, variable: LoopVariable) -> Result<Patch, Miss> {
    let LoopVariable { enter, merge, switch, test, .. } = variable;
    let leader = leading_variable(graph, flow, test, merge)?;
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
    let in_body = rewiring.anchors(&[Wait::Value(leader.switch.output(1))], switch);
    rewiring.redirect_readers(switch, &[None, Some(switch.into())]);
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
