use grapline_rewrite::{Flow, Wait, Waits};
use rustc_hash::FxHashSet;

use super::{
    first_test, identity_after,
    loop_variable::{LoopVariable, is_plain_exit, loop_variable},
    with_flow, work_for,
};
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
        let variable = loop_variable(graph, flow, merged.node)?;
        ensure(leaving == variable.switch.into(), "it is in a loop of an unusual form")?;
        let start = |merge| {
            let (enter, _) = graph.ends_of(merge).filter(|_| graph.frame(merge) == graph.frame(variable.test))?;
            first_test::initial(graph, enter.into())
        };
        first_test::check_false(graph, variable.test.into(), &start, &|id| graph.is_plain(id))?;
        skip_loop(graph, flow, exit, variable, &mut work)
    });
}

/// Makes an `Exit` give what entered, in a loop whose test is false at once. `work` bounds the search.
fn skip_loop(
    graph: &Editor,
    flow: &Flow,
    exit: NodeId,
    variable: LoopVariable,
    work: &mut usize,
) -> Result<Patch, Miss> {
    ensure(is_plain_exit(graph, exit), "it may be fed, or has control inputs")?;
    let (entered, in_body) = (flow.when(Wait::Node(variable.test)), flow.when_tested(variable.test, true));
    let (mut waits, mut seen, mut pending) = (Waits::new(), FxHashSet::default(), vec![variable.switch]);
    while let Some(id) = pending.pop() {
        *work = work.checked_sub(1).or_miss("the loop is too large to search")?;
        if graph[id].op().is_enter() && graph.frame(id) == graph.frame(variable.test) {
            let is_with_loop = entered.implies(&flow.when(Wait::Node(id)));
            ensure(is_with_loop, "a constant of the loop may be dead when its variables are not")?;
            waits.extend(graph.waits_of(id).filter(|wait| !graph.is_inert(wait.node())));
            continue;
        }
        let runs = !flow.when(Wait::Node(id)).implies(&in_body);
        ensure(!runs || flow.effect_at(graph, id) < Effect::Checks, "the loop's test has an effect")?;
        pending.extend(graph[id].predecessors().filter(|&source| seen.insert(source)));
    }
    let ([initial], dtype) = (graph.operands(variable.enter)?, graph.dtype(exit.into())?);
    waits.retain(|wait| *wait != graph.wait_for(initial));
    Ok(identity_after(exit, initial, dtype, &waits))
}
