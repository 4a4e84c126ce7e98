//! Drives the rules that change what functions take and give.

use grapline_ir::Program;
use grapline_rewrite::{CallGroup, Calls, PassContext, ProgramEditor, body_of};
use rustc_hash::FxHashMap;

use super::while_loop;
use crate::prelude::*;

/// A shared function of at most this many nodes and bytes of constants is copied for a call that gains by it.
const MAX_COPIED_NODES: usize = 24;
const MAX_COPIED_BYTES: usize = 1024;

/// Applies what `plan` finds for each group of calls.
pub(super) fn edit_groups<Plan>(
    editor: &mut ProgramEditor,
    context: &mut PassContext,
    rule: &Rule,
    plan: fn(&Program, &Calls, &CallGroup) -> Option<Plan>,
    apply: fn(&mut Program, &CallGroup, Plan),
) {
    if editor.functions().is_empty() || editor.keeps_gradients() {
        return;
    }
    let keeps_loops = while_loop::must_stay_whole(context);
    let plan = |program: &Program, calls: &Calls, group: &CallGroup| {
        let stays =
            keeps_loops && group.is_loop && group.bodies.iter().any(|&it| while_loop::has_form(body_of(program, it)));
        (!stays).then(|| plan(program, calls, group)).flatten()
    };
    let mut edit_owned = |editor: &mut ProgramEditor, calls: &Calls| {
        let mut has_changed = false;
        for mut group in CallGroup::owning(editor, calls) {
            if let Some(plan) = group.refresh(editor).then(|| plan(editor, calls, &group)).flatten() {
                apply(editor.program_mut(), &group, plan);
                context.count(rule.name, 1);
                has_changed = true;
            }
        }
        has_changed
    };
    let mut calls = Calls::of(editor);
    if edit_owned(editor, &calls) {
        calls = Calls::of(editor);
    }
    let program = &**editor;
    let mut gainers = CallGroup::singles(program, &calls);
    gainers.retain(|single| can_copy(program, &calls, single) && plan(program, &calls, single).is_some());
    if !gainers.is_empty() {
        gainers.iter().for_each(|single| copy_shared(editor.program_mut(), &calls, single));
        let calls = Calls::of(editor);
        edit_owned(editor, &calls);
    }
}

fn shared(calls: &Calls, single: &CallGroup) -> Vec<usize> {
    let mut own = FxHashMap::<usize, usize>::default();
    single.functions().for_each(|function| *own.entry(function).or_default() += 1);
    let is_shared = |function: &usize| calls.references(*function) > own[function];
    single.functions().filter(is_shared).collect()
}

fn can_copy(program: &Program, calls: &Calls, single: &CallGroup) -> bool {
    let is_small = |&function: &usize| {
        let graph = &body_of(program, function).graph;
        let bytes: usize = graph.nodes().filter_map(|(_, node)| node.constant()).map(Constant::stored_size).sum();
        let own_nodes = graph.nodes().filter(|(_, node)| !matches!(node.op(), Op::_Arg | Op::_Retval));
        own_nodes.count() <= MAX_COPIED_NODES
            && bytes <= MAX_COPIED_BYTES
            && graph.nodes().all(|(_, node)| !node.op().is_call() && keeps_no_state(node))
    };
    let shared = shared(calls, single);
    !shared.is_empty() && shared.iter().all(is_small) && !single.conditions.iter().any(|it| single.bodies.contains(it))
}

fn copy_shared(program: &mut Program, calls: &Calls, single: &CallGroup) {
    let mut names = FxHashMap::default();
    for function in shared(calls, single) {
        let name = program.functions()[function].name().to_owned();
        names.entry(name).or_insert_with(|| program.copy_function(function));
    }
    single.sites[0].rename_functions(program, |name| names.get(name).cloned());
}

/// Whether two nodes of this operation do just what one does that runs twice. The functions of a call are not looked at.
pub(super) fn keeps_no_state(operation: &Operation) -> bool {
    let works_on_handle = operation.op() != Op::Other && operation.input_type(0) == Some(DType::Resource);
    let is_known = operation.effect() <= Effect::Checks || operation.op().is_call() || works_on_handle;
    (is_known || operation.op() == Op::_Retval) && !operation.is_seeded() && operation.attr("shared_name").is_none()
}
