//! The variables of a TF1 loop.

use grapline_rewrite::Flow;

use crate::prelude::*;

/// How many nodes of a loop's test are searched for a variable.
pub(super) const SEARCH_LIMIT: usize = 256;

/// The nodes that carry one value round a loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct LoopVariable {
    pub enter: NodeId,
    pub merge: NodeId,
    pub switch: NodeId,
    pub next: NodeId,
    /// The loop's `LoopCond`.
    pub test: NodeId,
}

/// The variable of a regular loop that has this `Merge`.
pub(super) fn loop_variable(graph: &Editor, flow: &Flow, merge: NodeId) -> Result<LoopVariable, Miss> {
    let (enter, next) = graph.ends_of(merge).or_miss("it is not a loop's")?;
    let test = flow.test_of(graph.frame(merge)).or_miss("it is in a loop of an unusual form")?;
    let mut switches = graph[merge].uses().iter().map(|used| used.node).filter(|&id| graph[id].op() == Op::Switch);
    let switch = switches.find(|&id| graph[id].inputs() == [merge.into(), test.into()]).or_miss("it has no Switch")?;
    let is_plain = [enter, merge, switch, next].iter().all(|&id| graph.is_plain(id) && !graph[id].is_preserved());
    let has_controls = graph[merge].controls().len() + graph[switch].controls().len() > 0;
    let is_indexed = graph.uses_of(merge.output(1)).next().is_some();
    ensure(is_plain && !has_controls && !is_indexed, "it is kept, carries a reference, or has unusual edges")?;
    Ok(LoopVariable { enter, merge, switch, next, test })
}

/// A variable that the loop's test depends on. Whatever needs the loop needs it, so to wait for it costs nothing.
pub(super) fn leading_variable(
    graph: &Editor,
    flow: &Flow,
    test: NodeId,
    except: NodeId,
) -> Result<LoopVariable, Miss> {
    let (mut reached, mut next) = (vec![test], 0);
    while let Some(&id) = reached.get(next).filter(|_| next < SEARCH_LIMIT) {
        next += 1;
        if let Some(variable) = loop_variable(graph, flow, id).ok().filter(|it| it.test == test && id != except) {
            return Ok(variable);
        } else if !graph[id].op().is_enter() && graph.ends_of(id).is_none() {
            reached.extend(graph[id].predecessors().take(SEARCH_LIMIT));
        }
    }
    Err(Miss("the loop's test depends on no other variable"))
}

pub(super) fn is_plain_exit(graph: &Editor, id: NodeId) -> bool {
    graph[id].op() == Op::Exit && graph.is_plain(id) && graph[id].controls().len() == 0
}
