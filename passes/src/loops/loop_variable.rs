//! The variables of a TF1 loop.

use grapline_rewrite::Deadness;

use crate::prelude::*;

/// How many nodes of a loop condition are searched for a variable.
pub(super) const SEARCH_LIMIT: usize = 256;

/// The nodes that carry one loop variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct LoopVariable {
    pub enter: NodeId,
    pub merge: NodeId,
    pub switch: NodeId,
    pub next: NodeId,
    /// The loop's `LoopCond`.
    pub loop_cond: NodeId,
}

/// The variable of a regular loop that has this `Merge`.
pub(super) fn loop_variable(graph: &Editor, deadness: &Deadness, merge: NodeId) -> Result<LoopVariable, Miss> {
    let (enter, next) = graph.enter_and_next(merge).or_miss("it is not the Merge of a loop variable")?;
    let loop_cond = deadness.loop_cond_of(graph.frame(merge)).or_miss("its loop has a nonstandard structure")?;
    let mut switches = graph[merge].uses().iter().map(|used| used.node).filter(|&id| graph[id].op() == Op::Switch);
    let switch =
        switches.find(|&id| graph[id].inputs() == [merge.into(), loop_cond.into()]).or_miss("it has no Switch")?;
    let is_pure = [enter, merge, switch, next].iter().all(|&id| graph.is_pure(id) && !graph[id].is_preserved());
    let has_controls = graph[merge].controls().len() + graph[switch].controls().len() > 0;
    let is_indexed = graph.uses_of(merge.output(1)).next().is_some();
    ensure(is_pure && !has_controls && !is_indexed, "it is kept, carries a reference, or has unusual edges")?;
    Ok(LoopVariable { enter, merge, switch, next, loop_cond })
}

/// A variable that the loop condition depends on. Every user of the loop needs it, so a dependency on it is free.
pub(super) fn condition_variable(
    graph: &Editor,
    deadness: &Deadness,
    loop_cond: NodeId,
    except: NodeId,
) -> Result<LoopVariable, Miss> {
    let (mut reached, mut next) = (vec![loop_cond], 0);
    while let Some(&id) = reached.get(next).filter(|_| next < SEARCH_LIMIT) {
        next += 1;
        if let Some(variable) =
            loop_variable(graph, deadness, id).ok().filter(|it| it.loop_cond == loop_cond && id != except)
        {
            return Ok(variable);
        } else if !graph[id].op().is_enter() && graph.enter_and_next(id).is_none() {
            reached.extend(graph[id].predecessors().take(SEARCH_LIMIT));
        }
    }
    Err(Miss("the loop condition depends on no other variable"))
}

pub(super) fn is_plain_exit(graph: &Editor, id: NodeId) -> bool {
    graph[id].op() == Op::Exit && graph.is_pure(id) && graph[id].controls().len() == 0
}
