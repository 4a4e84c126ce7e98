//! Merges a node with another that computes the same.

use grapline_ir::{DType, Effect, NodeId, Op, Operation};

use crate::{
    Editor, Miss,
    apply::static_shapes::{can_transfer_shape, transfer_shape},
    checks::gradients::check_merging_keeps_gradients,
    ensure,
};

/// Moves all users of `duplicate` to the equivalent node `original`, and removes `duplicate` unless it is preserved.
pub(super) fn merge_duplicate(editor: &mut Editor, duplicate: NodeId, original: NodeId) {
    for port in 0..editor[duplicate].recorded_shapes().len().min(editor[original].output_count().unwrap_or(0)) {
        transfer_shape(editor, duplicate.output(port), original.output(port));
    }
    editor.assume_constant(original);
    while let Some(&used) = editor[duplicate].uses().last() {
        editor.graph.set_input(used.node, used.index(), original.output(editor.value_read_by(used).port()));
        editor.touched.push(used.node);
    }
    for user in editor[duplicate].control_users().collect::<Vec<_>>() {
        editor.graph.remove_control(user, duplicate);
        editor.graph.add_control(user, original);
    }
    if !editor[duplicate].is_preserved() {
        editor.budget.refund(&editor.graph[duplicate]);
        editor.remove_unused(vec![duplicate]);
    } else if let Some(dtype) = identity_type(editor, duplicate) {
        editor.replace_node(duplicate, Operation::new(Op::Identity).with("T", dtype), &[original.into()], &[]);
    }
}

/// Checks that [`merge_duplicate`] would change something, and nothing that a gradient relies on.
pub(super) fn check_merging(editor: &Editor, duplicate: NodeId, original: NodeId) -> Result<(), Miss> {
    check_merging_keeps_gradients(editor, duplicate, original)?;
    let (node, is_recorded) = (&editor[duplicate], !editor[original].recorded_shapes().is_empty());
    let mut ports = 0..node.recorded_shapes().len();
    let keeps_shapes =
        ports.all(|port| can_transfer_shape(editor, duplicate.output(port), original.output(port), is_recorded));
    ensure(keeps_shapes, "its static shape is more specific than its duplicate's")?;
    let is_named_constant = editor.is_feedable_constant(original) && editor[original].is_preserved();
    ensure(!is_named_constant || node.is_unused(), "its duplicate keeps its name, and feeding that would change both")?;
    let gains = !node.is_preserved() || !node.is_unused() || identity_type(editor, duplicate).is_some();
    ensure(gains, "both are fetched or kept")
}

/// The dtype of an `Identity` that could replace a preserved duplicate under its name, if that is cheaper.
fn identity_type(editor: &Editor, id: NodeId) -> Option<DType> {
    let is_costly = editor.effect(id) == Effect::Pure && !matches!(editor[id].op(), Op::Const | Op::Identity);
    editor.dtype_of(id.into()).filter(|_| is_costly && editor[id].output_count() == Some(1))
}
