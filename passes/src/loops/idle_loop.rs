use super::{first_test, with_flow, work_for};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "idle-loop",
    summary: "Removes a first-generation loop whose test is false from the start.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let mut work = work_for(graph);
    with_flow(graph, rule, &[Op::Exit], |graph, flow, exit| {
        let [leaving] = graph.operands(exit)?;
        let [merged, _] = graph.operands(graph.producer(leaving, &[Op::Switch])?)?;
        let variable = graph.loop_variable(flow, merged.node)?;
        ensure(leaving == variable.switch.into(), "it is in a loop of an unusual form")?;
        let start = |merge| {
            let (enter, _) = graph.ends_of(merge).filter(|_| graph.frame(merge) == graph.frame(variable.test))?;
            first_test::initial(graph, enter.into())
        };
        first_test::check_false(graph, variable.test.into(), &start, &|id| graph.is_plain(id))?;
        graph.skip_loop(flow, exit, variable, &mut work)
    });
}
