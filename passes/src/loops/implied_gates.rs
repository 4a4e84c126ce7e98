use grapline_rewrite::Flow;

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "implied-gates",
    summary: "Drops a control edge that has no effect behind it, and only gives a node a branch or a frame that it has anyway.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let Some(flow) = Flow::of(graph) else { return };
    for id in graph.order() {
        if graph[id].controls().len() > 0 {
            _ = graph.attempt(rule, id, |graph| graph.drop_implied_gates(&flow, id));
        }
    }
}
