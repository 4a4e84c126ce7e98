//! Drives the rules that change function signatures.

use grapline_ir::Program;
use grapline_rewrite::{CallGraph, CallGroup, FunctionPatch, PassContext, ProgramEditor, body_of};

use super::while_loop;
use crate::prelude::*;

/// A shared function of at most this many nodes and bytes of constants is copied to specialize it for one call.
const MAX_COPIED_NODES: usize = 24;
const MAX_COPIED_BYTES: usize = 1024;

/// Applies what `propose` finds for each group of calls.
pub(super) fn at_each_group(
    editor: &mut ProgramEditor,
    context: &mut PassContext,
    rule: &Rule,
    propose: for<'a> fn(&Program, &CallGraph, &'a CallGroup) -> Option<FunctionPatch<'a>>,
) {
    if editor.functions().is_empty() || editor.keeps_gradients() {
        return;
    }
    let keeps_loops = while_loop::must_keep_signature(context);
    let may_change = |program: &Program, group: &CallGroup| {
        !(keeps_loops
            && group.is_loop
            && group.bodies.iter().any(|&it| while_loop::is_tf_while_loop(body_of(program, it))))
    };
    let mut edit_owned = |editor: &mut ProgramEditor, calls: &CallGraph| {
        let mut has_changed = false;
        for mut group in CallGroup::owning(editor, calls) {
            if group.refresh(editor)
                && may_change(editor, &group)
                && let Some(patch) = propose(editor, calls, &group)
            {
                editor.apply(patch);
                context.count(rule.name, 1);
                has_changed = true;
            }
        }
        has_changed
    };
    let mut calls = editor.calls();
    if edit_owned(editor, &calls) {
        calls = editor.calls();
    }
    let mut candidates = CallGroup::singles(editor, &calls);
    candidates
        .retain(|it| can_copy(editor, &calls, it) && may_change(editor, it) && propose(editor, &calls, it).is_some());
    if !candidates.is_empty() {
        candidates.iter().for_each(|it| editor.apply(FunctionPatch::CopyFunctions(it.sites[0], shared(&calls, it))));
        let calls = editor.calls();
        edit_owned(editor, &calls);
    }
}

fn shared(calls: &CallGraph, single: &CallGroup) -> Vec<usize> {
    let mut own = FxHashMap::<usize, usize>::default();
    single.functions().for_each(|function| *own.entry(function).or_default() += 1);
    let is_shared = |function: &usize| calls.references(*function) > own[function];
    single.functions().filter(is_shared).collect()
}

fn can_copy(program: &Program, calls: &CallGraph, single: &CallGroup) -> bool {
    let is_small = |&function: &usize| {
        let graph = &body_of(program, function).graph;
        let bytes: usize = graph.nodes().filter_map(|(_, node)| node.constant()).map(Constant::stored_size).sum();
        let own_nodes = graph.nodes().filter(|(_, node)| !node.op().is_arg_or_retval());
        own_nodes.count() <= MAX_COPIED_NODES
            && bytes <= MAX_COPIED_BYTES
            && graph.nodes().all(|(_, node)| !node.op().is_call() && is_stateless_op(node))
    };
    let shared = shared(calls, single);
    !shared.is_empty() && shared.iter().all(is_small) && !single.conditions.iter().any(|it| single.bodies.contains(it))
}

/// Whether the op keeps no per-node state, so that two such nodes behave like one that runs twice. Callees are not
/// checked.
pub(super) fn is_stateless_op(operation: &Operation) -> bool {
    let works_on_handle = operation.op() != Op::Other && operation.input_type(0) == Some(DType::Resource);
    let is_known = operation.effect() <= Effect::Checks || operation.op().is_call() || works_on_handle;
    (is_known || operation.op() == Op::_Retval) && !operation.is_seeded() && operation.attr("shared_name").is_none()
}
