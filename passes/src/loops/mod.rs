//! `loop`: TF1 and functional control flow, and the TensorArrays, TensorLists and stacks that loops use.

mod array_rows;
mod dead_branch;
mod entered_constant;
mod first_iteration;
mod idle_branch;
mod idle_loop;
mod idle_while;
mod implied_gates;
mod input_projection;
mod invariant_code;
mod known_branch;
mod list_of_tensor;
mod loop_variable;
mod spare_switch;
mod twin_counters;
mod unchanged_result;
mod unchanged_variable;
mod unread_pushes;

use grapline_rewrite::{CallGroup, Deadness, Dependency, PassContext, ProgramEditor, Rewiring};
use grapline_target::Target;

use crate::prelude::*;

pub(crate) const PASS: RulePass = RulePass {
    name: "loop",
    summary: "Resolves branches whose predicate is known, and simplifies loops, in both TF1 and functional control flow.",
    rules: &[
        dead_branch::RULE,
        idle_loop::RULE,
        unchanged_variable::RULE,
        twin_counters::RULE,
        entered_constant::RULE,
        spare_switch::RULE,
        implied_gates::RULE,
        idle_branch::RULE,
        known_branch::RULE,
        compiled::KNOWN_SELECT,
        idle_while::RULE,
        unchanged_result::RULE,
        array_rows::RULE,
        list_of_tensor::RULE,
        unread_pushes::RULE,
        invariant_code::RULE,
        input_projection::RULE,
    ],
};

/// A node with more edges than this is not searched for one that implies another.
const MAX_EDGES: usize = 256;

/// Tries `propose` at each node of these ops, in order.
fn at_each(
    graph: &mut Editor,
    rule: &Rule,
    ops: &[Op],
    mut propose: impl FnMut(&Editor, NodeId) -> Result<Patch, Miss>,
) {
    if !graph.may_have(|op| ops.contains(&op)) {
        return;
    }
    for id in graph.order() {
        if !graph[id].is_removed() && ops.contains(&graph[id].op()) {
            _ = graph.attempt(rule, id, |graph| propose(graph, id));
        }
    }
}

/// [`at_each`], for a rule that asks when nodes are alive.
fn with_deadness(
    graph: &mut Editor,
    rule: &Rule,
    ops: &[Op],
    mut propose: impl FnMut(&Editor, &Deadness, NodeId) -> Result<Patch, Miss>,
) {
    if graph.may_have(|op| ops.contains(&op))
        && let Some(deadness) = Deadness::of(graph)
    {
        at_each(graph, rule, ops, |graph, id| propose(graph, &deadness, id));
    }
}

/// The `While` loops that TensorFlow's own kernels run, and whose single body can get new arguments.
fn loops_to_hoist_from(editor: &mut ProgramEditor, context: &PassContext) -> Vec<CallGroup> {
    let has_loop = editor.graphs().any(|graph| graph.may_have(Op::is_while));
    if !has_loop || editor.keeps_gradients() || !context.target().is_none_or(Target::is_tensorflow) {
        return Vec::new();
    }
    let calls = editor.calls();
    let mut groups = CallGroup::owning(editor, &calls);
    groups
        .retain(|it| it.is_loop && matches!(it.bodies[..], [body] if !calls.is_compiled(body)) && it.can_hoist(editor));
    groups
}

/// How many nodes all the searches of one rule may visit.
fn search_budget(graph: &Editor) -> usize {
    (1 << 16) + 32 * graph.node_count()
}

/// The nodes that use a handle, looking through the `relays` that forward it into loops and branches.
fn handle_users(graph: &Editor, handle: Value, relays: &[Op]) -> Result<Vec<NodeId>, Miss> {
    let (mut users, mut pending) = (Vec::new(), graph.uses_of(handle).collect::<Vec<_>>());
    ensure(!graph[handle.node].is_preserved(), "its handle is fetched, fed or kept")?;
    while let Some(used) = pending.pop() {
        ensure(used.index() == 0 && !graph[used.node].is_fed(), "its handle is passed on")?;
        if relays.contains(&graph[used.node].op()) {
            ensure(!graph[used.node].is_preserved(), "its handle is fetched, fed or kept")?;
            pending.extend(graph[used.node].uses());
        } else {
            users.push(used.node);
        }
    }
    users.sort_unstable();
    Ok(users)
}

/// Whether the node does nothing at all if one input is dead. A call that TensorFlow inlines may do a part.
fn needs_all_inputs(graph: &Editor, id: NodeId) -> bool {
    let (node, op) = (&graph[id], graph[id].op());
    let sees_deadness = op.is_merge() || matches!(op, Op::ControlTrigger | Op::Send | Op::_Send | Op::_HostSend);
    graph.output_implies_done(id) && node.matches_signature() && !sees_deadness
}

/// Makes `root` an `Identity` of `input` with control dependencies on `deps`.
fn identity_after(root: NodeId, input: Value, dtype: DType, deps: &[Dependency]) -> Patch {
    let mut rewiring = Rewiring::default();
    let controls = rewiring.control_sources(deps, root);
    rewiring.replace(root, Operation::new(Op::Identity).with("T", dtype), &[input.into()], &controls);
    rewiring.into()
}

/// A `Gather` of one row, if it supports the dtype.
fn gather_row(dtype: DType) -> Option<Operation> {
    let is_supported = dtype.is_float() || matches!(dtype, DType::I32 | DType::I64 | DType::Bool);
    is_supported.then(|| Operation::new(Op::Gather).with("Tparams", dtype).with("Tindices", DType::I32))
}
