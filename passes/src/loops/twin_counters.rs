use rustc_hash::FxHashMap;

use super::{loop_variable::loop_variable, with_flow};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "twin-counters",
    summary: "Merges two counters of a first-generation loop that start alike and take the same steps.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let mut counters = FxHashMap::default();
    with_flow(graph, rule, &[Op::Merge], |graph, flow, id| {
        let variable = loop_variable(graph, flow, id)?;
        let ([initial], [returning]) = (graph.operands(variable.enter)?, graph.operands(variable.next)?);
        let sum = graph.producer(identities::uncopied(graph, returning), Op::is_add)?;
        let [counter, step] = graph.operands(sum)?;
        ensure(identities::uncopied(graph, counter) == variable.switch.output(1), "it is not a counter")?;
        ensure(graph.constant(step)?.shape().is_empty(), "its step is not a scalar")?;
        ensure(flow.behind(id) == Effect::Pure, "it follows an effect")?;
        let first = *counters.entry((variable.test, initial, graph.int(step)?)).or_insert(id);
        ensure(first != id && !graph[first].is_removed(), "no earlier counter is like it")?;
        ensure(graph[id].device() == graph[first].device(), "the counters are on different devices")?;
        Ok(Patch::merge_into(first))
    });
}
