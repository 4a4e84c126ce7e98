use grapline_ir::{Graph, Program};
use grapline_rewrite::{COPIED_BYTES, CallGraph, CallGroup, FunctionPatch, body_of};

use super::groups::at_each_group;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "constant-arguments",
    summary: "Moves a constant argument into the function if all calls pass the same value, or if it is invariant in a While.",
    numerics: Numerics::Exact,
    action: Action::Program(|editor, context, rule| at_each_group(editor, context, rule, propose)),
};

fn propose<'a>(program: &Program, _: &CallGraph, group: &'a CallGroup) -> Option<FunctionPatch<'a>> {
    let constants = (0..group.argument_count).filter_map(|it| Some((it, constant_for(program, group, it)?.clone())));
    let constants = Vec::from_iter(constants);
    (!constants.is_empty()).then_some(FunctionPatch::BindArguments(group, constants))
}

fn constant_for<'p>(program: &'p Program, group: &CallGroup, argument: usize) -> Option<&'p Constant> {
    let mut passed = group.passed(program, argument).map(|(graph, value)| source_constant(graph, value));
    let value = passed.next()??;
    let is_invariant = |&function: &usize| {
        let body = body_of(program, function);
        identities::returned_argument(body, argument) == Some(argument)
            || identities::returned(body, argument)
                .is_some_and(|result| body.graph[result.node].constant() == Some(value))
    };
    let copies = group.functions().filter(|&function| !group.consumers(program, function, argument).is_empty()).count();
    // A large constant moves only if no copy stays in the caller, as one would for a loop that outputs it.
    let is_sole = |(graph, passed): (&Graph, Value)| {
        let node = &graph[passed.node];
        let [call] = node.uses() else { return false };
        let is_loop_output =
            graph[call.node].is_preserved() || graph.uses_of(call.node.output(argument)).next().is_some();
        node.constant().is_some() && !node.is_preserved() && !(group.is_loop && is_loop_output)
    };
    let fits = value.stored_size() <= COPIED_BYTES || copies == 1 && group.passed(program, argument).all(is_sole);
    let is_unchanged = !group.is_loop || group.bodies.iter().all(is_invariant);
    (copies > 0 && fits && is_unchanged && passed.all(|other| other == Some(value))).then_some(value)
}

/// The call keeps a dependency on its input, so it does not matter that a `Switch` may make that dead.
fn source_constant(graph: &Graph, mut value: Value) -> Option<&Constant> {
    while matches!(graph[value.node].op(), Op::Switch | Op::Enter | Op::Identity) && !graph[value.node].is_fed() {
        value = *graph[value.node].inputs().first()?;
    }
    graph[value.node].constant()
}
