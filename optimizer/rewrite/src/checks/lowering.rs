//! TensorFlow lowers an `If`, `Case` or `While` that has `_lower_using_switch_merge` to `Switch` and `Merge` nodes when
//! it loads a model, and then runs only the part that a fetch needs. A body's dependencies on its arguments then decide
//! which side effects run, and when.

use std::cell::LazyCell;

use grapline_ir::{AttrValue, Body, Effect, Graph, Node, NodeId, Op, Program};
use rustc_hash::FxHashSet;

use crate::{CallGraph, Editor, Miss, analysis::calls::callees_of, ensure, needed_nodes};

pub(crate) const LOWER: &str = "_lower_using_switch_merge";

/// How many nodes after a call are looked at.
const SEARCH_LIMIT: usize = 4096;

impl CallGraph {
    /// The functions of lowered calls whose arguments may carry a dependency on a check or a write.
    pub(crate) fn relaying_effects(&self, program: &Program) -> Vec<usize> {
        let mut found = Vec::new();
        for (at, graph) in program.graphs().enumerate().filter(|_| !program.functions().is_empty()) {
            let calls: Vec<_> = graph.nodes_of(Op::is_call).filter(|&(id, _)| is_lowered(graph, id)).collect();
            if calls.is_empty() {
                continue;
            }
            let follows_effect = self.following_effects(program, graph, at > 0);
            for (id, call) in calls {
                let functions = Vec::from_iter(callees_of(program, call));
                let mut sources = call.inputs().iter().map(|input| input.node);
                let mut bodies = functions.iter().filter_map(|&function| program.functions()[function].body());
                let is_loop = call.op().is_while();
                if sources.any(|source| follows_effect[source.index()] && !graph.has_control(id, source))
                    || is_loop && bodies.any(|body| self.has_unawaited_effect(program, body))
                {
                    found.extend(functions);
                }
            }
        }
        found
    }

    /// TensorFlow prunes no `Switch` or `Merge` from a function, so a lowered call runs its checks even if it is
    /// unused.
    pub(crate) fn preserve_unused_checks(&self, program: &Program, body: &mut Graph) {
        let checks = |&(id, call): &(NodeId, &Node)| {
            !call.is_preserved() && is_lowered(body, id) && self.effect_of(program, call) == Effect::Checks
        };
        let calls: Vec<_> = body.nodes_of(Op::is_call).filter(checks).map(|(id, _)| id).collect();
        if !calls.is_empty() {
            let is_needed = needed_nodes(body);
            calls.into_iter().filter(|call| !is_needed[call.index()]).for_each(|call| body.preserve(call));
        }
    }

    /// By id: whether the node is, or depends on, a check or a write. A preserved check in a body always runs, so it
    /// does not count.
    fn following_effects(&self, program: &Program, graph: &Graph, is_body: bool) -> Vec<bool> {
        let is_source = |node: &Node| match self.own_effect(program, node) {
            Effect::Checks => !(is_body && node.is_preserved()),
            effect => effect == Effect::Writes,
        };
        let mut follows = vec![false; graph.id_bound()];
        let mut pending: Vec<_> = graph.nodes().filter(|(_, node)| is_source(node)).map(|(id, _)| id).collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut follows[id.index()], true) {
                pending.extend(graph[id].successors());
            }
        }
        follows
    }

    /// The side effects that no control result depends on. They run only if a result or the next iteration needs them.
    fn unawaited_effects(&self, program: &Program, body: &Body) -> impl Iterator<Item = NodeId> {
        let is_awaited = body.graph.fan_in(body.control_results.iter().map(|&(_, id)| id));
        let nodes = body.graph.nodes().filter(move |(id, _)| !is_awaited[id.index()]);
        nodes.filter(|(_, node)| self.own_effect(program, node) > Effect::Reads).map(|(id, _)| id)
    }

    fn has_unawaited_effect(&self, program: &Program, body: &Body) -> bool {
        self.unawaited_effects(program, body).next().is_some()
    }

    fn results_after_unawaited_effect(&self, program: &Program, body: &Body) -> Vec<usize> {
        let later = FxHashSet::from_iter(body.graph.fan_out(self.unawaited_effects(program, body)));
        (0..body.results.len()).filter(|&result| later.contains(&body.results[result])).collect()
    }

    fn own_effect(&self, program: &Program, node: &Node) -> Effect {
        if node.op() == Op::_Retval || node.op().is_control_flow() {
            Effect::Pure
        } else {
            self.effect_of(program, node)
        }
    }
}

/// Checks that no extra side effects run if the call's consumers depend on all its inputs, and on all of `function`.
pub fn check_runs_whole(editor: &Editor, call: NodeId, function: &str) -> Result<(), Miss> {
    let (library, calls) = (editor.library(), editor.calls());
    let awaits_effects = |function: usize| {
        library.functions()[function].body().is_some_and(|body| !calls.has_unawaited_effect(library, body))
            && is_always_awaited(editor, call)
    };
    let runs_whole = |it| !calls.must_keep_body(it) && (calls.effect(it) <= Effect::Reads || awaits_effects(it));
    ensure(
        !is_lowered(editor, call) || library.function_position(function).is_some_and(runs_whole),
        "TensorFlow may run only a part of it, and leave out a side effect",
    )
}

/// In a function, all of a lowered call runs; in the top graph, only the part that a fetch needs. Checks that inlining
/// `body` into the top graph drops no check.
pub(crate) fn check_lowered_checks_still_run(editor: &Editor, call: NodeId, body: &Body) -> Result<(), Miss> {
    let (library, graph) = (editor.library(), &body.graph);
    let is_needed = LazyCell::new(|| {
        let read = editor[call].uses().iter().map(|&used| editor.value_read_by(used).port());
        let fetched = (0..body.results.len()).filter(|_| editor[call].is_preserved());
        graph.fan_in(read.chain(fetched).filter_map(|port| body.results.get(port).copied()))
    });
    let checks = |id: NodeId| is_lowered(graph, id) && editor.calls().effect_of(library, &graph[id]) > Effect::Reads;
    for (id, inner) in graph.nodes_of(Op::is_call).filter(|&(id, _)| library.edited_function().is_none() && checks(id))
    {
        let bodies = callees_of(library, inner).filter_map(|callee| library.functions()[callee].body());
        let mut ports = bodies.flat_map(|body| editor.calls().results_after_unawaited_effect(library, body));
        let is_run = |port| graph.uses_of(id.output(port)).any(|used| is_needed[used.node.index()]);
        ensure(ports.all(is_run), "a check in one of its loops or branches would no longer run")?;
    }
    Ok(())
}

/// Whether every fetch that needs an output of the call needs a control edge from it too.
fn is_always_awaited(editor: &Editor, call: NodeId) -> bool {
    let (mut pending, mut seen): (Vec<_>, FxHashSet<_>) = (editor[call].control_users().collect(), Default::default());
    while let Some(id) = pending.pop().filter(|_| seen.len() < SEARCH_LIMIT) {
        if editor.output_implies_done(id) && seen.insert(id) {
            pending.extend(editor[id].successors().take(SEARCH_LIMIT));
        }
    }
    let mut pending: Vec<_> = editor[call].uses().iter().map(|used| used.node).collect();
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            if editor[id].is_preserved() || seen.len() > 2 * SEARCH_LIMIT {
                return false;
            }
            pending.extend(editor[id].successors());
        }
    }
    true
}

pub(crate) fn is_lowered(graph: &Graph, call: NodeId) -> bool {
    graph[call].op().is_call()
        && !graph[call].op().is_partitioned_call()
        && graph[call].explicit_attr(LOWER) == Some(&AttrValue::Bool(true))
}
