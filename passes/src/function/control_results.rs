use grapline_ir::{Body, Program};
use grapline_rewrite::{CallGraph, FunctionPatch, PassContext, ProgramEditor, body_of};

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "control-results",
    summary: "Drops a function's control results that have no side effect upstream, and replaces one that only groups side effects with those.",
    numerics: Numerics::Exact,
    action: Action::Program(run),
};

fn run(editor: &mut ProgramEditor, context: &mut PassContext, rule: &Rule) {
    if editor.functions().is_empty() {
        return;
    }
    let calls = editor.calls();
    for position in 0..editor.functions().len() {
        let program = &**editor;
        // An exported function's nodes may be known to its callers by name.
        let is_editable = calls.is_ordinary(program, position) && !program.functions()[position].is_exported();
        if let Some((results, released)) =
            is_editable.then(|| plan(program, &calls, body_of(program, position))).flatten()
        {
            editor.apply(FunctionPatch::SetControlResults { function: position, results, released });
            context.count(rule.name, 1);
        }
    }
}

/// The new control results, and the former ones that need not be preserved.
fn plan(program: &Program, calls: &CallGraph, body: &Body) -> Option<(Vec<NodeId>, Vec<NodeId>)> {
    let graph = &body.graph;
    // Where there is a `Switch`, a control result also says whether the call is dead.
    if body.control_results.is_empty() || graph.nodes().any(|(_, node)| node.op().is_control_flow()) {
        return None;
    }
    let is_pure = |id: NodeId| calls.effect_of(program, &graph[id]) == Effect::Pure && graph[id].matches_signature();
    let mut follows_effect = vec![false; graph.id_bound()];
    for id in graph.topological_order() {
        follows_effect[id.index()] = !is_pure(id) || graph[id].predecessors().any(|it| follows_effect[it.index()]);
    }
    let is_redundant = |&id: &NodeId| {
        let only_orders = graph[id].uses().is_empty() || graph[id].op() == Op::Identity;
        is_pure(id) && (only_orders || !follows_effect[id.index()]) && !graph[id].is_marked_do_not_remove()
    };
    let mut pending: Vec<_> = body.control_results.iter().rev().map(|&(_, id)| id).collect();
    let redundant: Vec<_> =
        pending.iter().copied().filter(|id| is_redundant(id) && graph[*id].op() != Op::_Arg).collect();
    let (mut awaited, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(id) = pending.pop() {
        if !seen.insert(id) {
            continue;
        } else if is_redundant(&id) {
            pending.extend(graph[id].predecessors().filter(|source| follows_effect[source.index()]));
        } else {
            awaited.push(id);
        }
    }
    (!redundant.is_empty()).then_some((awaited, redundant))
}
