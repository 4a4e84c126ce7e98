//! Removes nodes and control edges.

use grapline_ir::{Effect, NodeId, Op, Operation};
use rustc_hash::FxHashSet;

use crate::{
    Dependencies, Editor, Miss,
    apply::bypass::{bypass_node, check_control_users_can_inherit},
    ensure,
};

/// Removes a node that no preserved node depends on, and everything downstream of it.
pub(super) fn remove_unneeded(editor: &mut Editor, id: NodeId) {
    let mut group = vec![id];
    // In a loop, every node has a user.
    if !editor[id].is_unused() {
        let mut seen = FxHashSet::from_iter([id]);
        let mut next = 0;
        while let Some(&member) = group.get(next) {
            next += 1;
            group.extend(editor[member].successors().filter(|&user| seen.insert(user)));
        }
    }
    assert!(!group.iter().any(|&member| editor[member].is_preserved()), "a preserved node needs it");
    editor.graph.remove_all(&group);
}

/// `sources` are sorted.
pub(super) fn remove_controls(editor: &mut Editor, id: NodeId, sources: &[NodeId]) {
    let mut dropped = Vec::new();
    editor.graph.retain_controls(id, |_, source| {
        let is_removed = sources.binary_search(&source).is_ok();
        dropped.extend(is_removed.then_some(source));
        !is_removed
    });
    editor.touched.push(id);
    editor.touched.extend(&dropped);
    editor.remove_unused(dropped);
}

/// Removes a node that has only control users, or else turns it into a `NoOp`.
pub(super) fn remove_unread(editor: &mut Editor, id: NodeId) -> Result<(), Miss> {
    let node = &editor[id];
    ensure(node.uses().is_empty(), "its output is read")?;
    ensure(!node.is_preserved(), "it is fetched, fed or kept")?;
    ensure(editor.effect(id) <= Effect::Reads && !node.op().is_control_flow(), "it has a side effect")?;
    let deps: Dependencies = editor.lost_dependencies(id, &[], &editor.removed_with(id, &[]));
    editor.check_control_sources(&deps, id)?;
    match check_control_users_can_inherit(editor, id, &deps) {
        Ok(()) => bypass_node(editor, id, &deps),
        Err(miss) if editor[id].op() == Op::NoOp => return Err(miss),
        Err(_) => {
            let controls = editor.control_sources(&deps, id);
            editor.replace_node(id, Operation::new(Op::NoOp), &[], &controls);
        }
    }
    Ok(())
}
