use grapline_rewrite::Flow;

use super::at_each;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "spare-switch",
    summary: "Removes a Switch whose readers are all in its branch through their other inputs.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let Some(flow) = Flow::of(graph) else { return };
    // Where either of two could go, it should be that of a constant, which other rules can then see.
    for wants_constant in [true, false] {
        at_each(graph, rule, &[Op::Switch], |graph, id| {
            let [data, _] = graph.operands(id)?;
            ensure(!wants_constant || graph.constant(data).is_ok(), "it has to wait its turn")?;
            graph.bypass_switch(&flow, id)
        });
    }
}
