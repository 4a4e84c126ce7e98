//! Keeps `_output_shapes` correct, and as specific as they were.
//!
//! Rewrites must not rely on them: `set_shape` writes them, and nothing checks them. But callers trace with them, and
//! graph import needs them. So the replacement of an output inherits its shape, and other new nodes get none.

use grapline_ir::{Attr, DType, NodeId, OUTPUT_SHAPES, Op, Operation, PartialShape, Value};

use crate::Editor;

/// The shape that the model records or declares for a tensor, if any.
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

/// The recorded shape of `replaced`, if it is more specific than what TensorFlow would know of `successor`.
fn shape_lost<'a>(editor: &'a Editor, replaced: Value, successor: Value) -> Option<&'a PartialShape> {
    let shape = editor[replaced.node].recorded_shape(replaced.port())?;
    // The recorded shape of a handle may be that of its contents.
    let is_handle = || matches!(editor.dtype_of(replaced), Some(DType::Resource | DType::Variant));
    let is_kept = editor[successor.node].recorded_shape(successor.port()) == Some(shape)
        || is_handle()
        || stated_shape(editor, successor).unwrap_or_default().is_within(shape);
    (!is_kept).then_some(shape)
}

/// Whether [`transfer_shape`] is allowed. `is_shared` says that `successor` has other consumers, so that only a proven
/// shape may be recorded on it.
pub(crate) fn can_transfer_shape(editor: &Editor, replaced: Value, successor: Value, is_shared: bool) -> bool {
    let Some(shape) = shape_lost(editor, replaced, successor) else { return true };
    let node = &editor[successor.node];
    let can_record = !(node.is_fed() || node.op() == Op::_Arg || node.op().is_control_flow());
    let is_true = || editor.fact(successor).static_shape().is_within(shape);
    can_record
        && stated_shape(editor, successor).unwrap_or_default().merged(shape).is_some()
        && (!is_shared || is_true())
}

/// Whether the tensor is preserved, or has a consumer that is not in `removed`.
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

/// Copies the recorded output shapes of `id` to `operation`, which is about to replace it.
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
