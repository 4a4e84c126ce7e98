use grapline_rewrite::{Deadness, Dependencies, Dependency};

use super::{
    first_iteration, identity_after,
    loop_variable::{LoopVariable, is_plain_exit, loop_variable},
    search_budget, with_deadness,
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "idle-loop",
    summary: "Removes a TF1 loop whose condition is false on the first iteration.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let mut work = search_budget(graph);
    with_deadness(graph, rule, &[Op::Exit], |graph, deadness, exit| {
        let [leaving] = graph.operands(exit)?;
        let [merged, _] = graph.operands(graph.producer(leaving, &[Op::Switch])?)?;
        let variable = loop_variable(graph, deadness, merged.node)?;
        ensure(leaving == variable.switch.into(), "its loop has a nonstandard structure")?;
        let start = |merge| {
            let (enter, _) =
                graph.enter_and_next(merge).filter(|_| graph.frame(merge) == graph.frame(variable.loop_cond))?;
            first_iteration::initial(graph, enter.into())
        };
        first_iteration::check_false(graph, variable.loop_cond.into(), &start, &|id| graph.is_pure(id))?;
        skip_loop(graph, deadness, exit, variable, &mut work)
    });
}

/// Replaces an `Exit` with the variable's initial value, in a loop that never iterates. `work` bounds the search.
fn skip_loop(
    graph: &Editor,
    deadness: &Deadness,
    exit: NodeId,
    variable: LoopVariable,
    work: &mut usize,
) -> Result<Patch, Miss> {
    ensure(is_plain_exit(graph, exit), "it may be fed, or has control inputs")?;
    let (entered, in_body) =
        (deadness.when(Dependency::Node(variable.loop_cond)), deadness.when_cond_is(variable.loop_cond, true));
    let (mut deps, mut seen, mut pending) = (Dependencies::new(), FxHashSet::default(), vec![variable.switch]);
    while let Some(id) = pending.pop() {
        *work = work.checked_sub(1).or_miss("the loop is too large to search")?;
        if graph[id].op().is_enter() && graph.frame(id) == graph.frame(variable.loop_cond) {
            let is_with_loop = entered.implies(&deadness.when(Dependency::Node(id)));
            ensure(is_with_loop, "a constant of the loop may be dead when its variables are not")?;
            deps.extend(graph.dependencies_of(id).filter(|dep| !graph.is_trivial_dep(dep.node())));
            continue;
        }
        let runs = !deadness.when(Dependency::Node(id)).implies(&in_body);
        ensure(!runs || deadness.effect_at(graph, id) < Effect::Checks, "the loop condition has a side effect")?;
        pending.extend(graph[id].predecessors().filter(|&source| seen.insert(source)));
    }
    let ([initial], dtype) = (graph.operands(variable.enter)?, graph.dtype(exit.into())?);
    deps.retain(|dep| *dep != graph.dependency_on(initial));
    Ok(identity_after(exit, initial, dtype, &deps))
}
