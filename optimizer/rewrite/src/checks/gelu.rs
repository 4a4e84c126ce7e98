//! Keeps GELU in the form that it was written in.
//!
//! The TFLite converter has no `Erf` and no `Erfc`. It knows them only as a part of `0.5 * x * (1 + erf(x / sqrt(2)))`
//! or `0.5 * x * erfc(-x * sqrt(0.5))`, which it matches op for op. oneDNN's remapper fuses the same patterns.

use grapline_ir::{NodeId, Op};

use crate::{Editor, Miss, Patch, ensure};

fn is_error_function(op: Op) -> bool {
    matches!(op, Op::Erf | Op::Erfc)
}

/// A patch may fold all of a GELU, copy it or change its layout, but not replace a part.
pub(crate) fn check_gelu_stays_whole(editor: &Editor, patch: &Patch, removed: &[NodeId]) -> Result<(), Miss> {
    let is_whole =
        || patch.reads().next().is_none() || patch.nodes.iter().any(|it| is_error_function(it.operation.op()));
    let is_touched = editor.may_have(is_error_function) && removed.iter().any(|&id| is_in_gelu(editor, id));
    ensure(
        !is_touched || patch.changes_only_layout || patch.may_replace_gelu || is_whole(),
        "it is part of a GELU, which converters match",
    )
}

fn is_in_gelu(editor: &Editor, id: NodeId) -> bool {
    let sole_consumer = |id: NodeId| if let [only] = editor[id].uses() { Some(only.node) } else { None };
    let reads =
        |id: NodeId, is_wanted: &dyn Fn(NodeId) -> bool| editor[id].inputs().iter().any(|it| is_wanted(it.node));
    let is_erf = |id: NodeId| is_error_function(editor[id].op());
    let is_scaling =
        |id: NodeId| matches!(editor[id].op(), Op::Mul | Op::RealDiv) && sole_consumer(id).is_some_and(is_erf);
    let is_gate = |id: NodeId| is_erf(id) || editor[id].op().is_add() && reads(id, &is_erf);
    let is_gated = |id: NodeId| editor[id].op() == Op::Mul && reads(id, &is_gate);
    match editor[id].op() {
        Op::Neg => sole_consumer(id).is_some_and(is_scaling),
        // The factor 0.5 multiplies `x`, the erf term, or their product.
        Op::Mul => is_scaling(id) || is_gated(id) || reads(id, &is_gated) || sole_consumer(id).is_some_and(is_gated),
        _ => is_scaling(id) || is_gate(id),
    }
}
