use super::{loop_variable::loop_variable, with_deadness};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "twin-counters",
    summary: "Merges two counters of a TF1 loop that have the same initial value and step.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let mut counters = FxHashMap::default();
    with_deadness(graph, rule, &[Op::Merge], |graph, deadness, id| {
        let variable = loop_variable(graph, deadness, id)?;
        let ([initial], [returning]) = (graph.operands(variable.enter)?, graph.operands(variable.next)?);
        let sum = graph.producer(identities::look_through(graph, returning), Op::is_add)?;
        let [counter, step] = graph.operands(sum)?;
        ensure(identities::look_through(graph, counter) == variable.switch.output(1), "it is not a counter")?;
        ensure(graph.constant(step)?.shape().is_empty(), "its step is not a scalar")?;
        ensure(deadness.effect_before(id) == Effect::Pure, "it follows a side effect")?;
        let first = *counters.entry((variable.loop_cond, initial, graph.int(step)?)).or_insert(id);
        ensure(first != id && !graph[first].is_removed(), "no earlier counter is equal to it")?;
        ensure(graph[id].device() == graph[first].device(), "the counters are on different devices")?;
        Ok(Patch::merge_into(first))
    });
}
