use super::with_flow;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "entered-constant",
    summary: "Moves a constant into the loop that an Enter brings it to.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    with_flow(graph, rule, &[Op::Enter], |graph, flow, id| graph.sink_into_loop(flow, id));
}
