use grapline_rewrite::needed_nodes;

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unneeded-nodes",
    summary: "Removes each node that no fetched, fed or kept node depends on.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let is_needed = needed_nodes(graph);
    for id in graph.order().into_iter().rev() {
        if !is_needed[id.index()] && !graph[id].is_removed() {
            _ = graph.attempt(rule, id, |_| Ok(Patch::remove_unneeded()));
        }
    }
}
