//! Keeps `_output_shapes` true, and as exact as they were.
//!
//! They are no evidence for a rewrite: `set_shape` writes them, and nothing checks them. But callers trace with them, and
//! the import needs them. So whatever stands for an output inherits its shape, and no other new node has one.

use grapline_ir::{Attr, DType, NodeId, OUTPUT_SHAPES, Op, Operation, PartialShape, Value};

use crate::Editor;

/// What the model itself says of a tensor, if anything.
fn stated_shape(editor: &Editor, value: Value) -> Option<PartialShape> {
    let node = &editor[value.node];
    let own = || match node.op() {
        Op::Const => Some(editor.fact(value).static_shape()),
        Op::_Arg => editor.argument_shapes().get(usize::try_from(node.int("index")?).ok()?).cloned(),
        op if op.is_placeholder() => Some(PartialShape(node.declared_shape(editor.producer_version()).map(Vec::from))),
        _ => None,
    };
    node.recorded_shape(value.port()).cloned().or_else(own)
}

/// The recorded shape of `replaced`, if it says more than TensorFlow would know of `successor`.
fn shape_lost<'a>(editor: &'a Editor, replaced: Value, successor: Value) -> Option<&'a PartialShape> {
    let shape = editor[replaced.node].recorded_shape(replaced.port())?;
    // What is recorded of a handle may be the shape of its contents.
    let is_handle = || matches!(editor.dtype_of(replaced), Some(DType::Resource | DType::Variant));
    let is_kept = editor[successor.node].recorded_shape(successor.port()) == Some(shape)
        || is_handle()
        || stated_shape(editor, successor).unwrap_or_default().is_within(shape);
    (!is_kept).then_some(shape)
}

/// Whether [`pass_shape_on`] may be called. `is_seen_by_others` says that `successor` has other readers,
/// to which nothing must be claimed that is not proven.
pub(crate) fn can_transfer_shape(editor: &Editor, replaced: Value, successor: Value, is_shared: bool) -> bool {
    let Some(shape) = shape_lost(editor, replaced, successor) else { return true };
    let node = &editor[successor.node];
    let can_record = !(node.is_fed() || node.op() == Op::_Arg || node.op().is_control_flow());
    let is_true = || editor.fact(successor).static_shape().is_within(shape);
    can_record
        && stated_shape(editor, successor).unwrap_or_default().merged(shape).is_some()
        && (!is_shared || is_true())
}

/// Whether the tensor has a reader, or a user outside the graph, that stays when `doomed` go.
pub(crate) fn has_other_users(editor: &Editor, value: Value, removed: &[NodeId]) -> bool {
    let node = &editor[value.node];
    node.is_preserved() || node.uses().iter().any(|used| !removed.contains(&used.node))
}

pub(crate) fn transfer_shape(editor: &mut Editor, replaced: Value, successor: Value) {
    let lost = shape_lost(editor, replaced, successor);
    if let Some(shape) = lost.and_then(|shape| stated_shape(editor, successor).unwrap_or_default().merged(shape)) {
        editor.graph.edit_attrs(successor.node, |operation| operation.record_shape(successor.port(), shape));
    }
}

/// Gives `operation`, which `id` is to become, the shapes of the outputs that it still has.
pub(crate) fn inherit_shapes(editor: &Editor, id: NodeId, operation: &mut Operation) {
    let (node, count) = (&editor[id], operation.output_count().unwrap_or(0));
    operation.forget_shapes();
    if count > 0 && node.recorded_shapes().len() == count {
        let recorded = node.attrs().iter().find(|attr| attr.name() == OUTPUT_SHAPES);
        recorded.into_iter().for_each(|attr| operation.set_attr(attr.clone()));
    } else if (0..count).any(|port| node.recorded_shape(port).is_some_and(|shape| shape.0.is_some())) {
        let shapes: Vec<_> = (0..count).map(|port| node.recorded_shape(port).cloned().unwrap_or_default()).collect();
        operation.set_attr(Attr::new(OUTPUT_SHAPES, shapes.into()));
    }
}
