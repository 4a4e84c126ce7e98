use grapline_rewrite::Flow;

use super::{at_each, work_for};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "dead-branch",
    summary: "Removes what a known predicate, or an outer Switch on the same one, leaves dead, with its Switch and Merge nodes.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let Some(flow) = Flow::of(graph) else { return };
    let mut work = work_for(graph);
    at_each(graph, rule, &[Op::Merge, Op::RefMerge], |graph, id| graph.cut_dead_inputs(&flow, id, &mut work));
    // These renumber outputs, which `flow` does not follow, so they come last.
    at_each(graph, rule, &[Op::Switch, Op::RefSwitch], |graph, id| graph.settle_switch(&flow, id));
}
