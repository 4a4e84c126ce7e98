use super::{uncopied, with_flow};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unchanged-variable",
    summary: "Makes a loop constant of a first-generation loop variable that never changes.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    with_flow(graph, rule, &[Op::Merge], |graph, flow, id| {
        let variable = graph.loop_variable(flow, id)?;
        let [returning] = graph.operands(variable.next)?;
        ensure(uncopied(graph, returning) == variable.switch.output(1), "the body changes it")?;
        ensure(graph[variable.next].controls().len() == 0, "it waits for something in the body")?;
        graph.hold_constant(flow, variable)
    });
}
