//! Keeps GELU in the form that it was written in.
//!
//! The TFLite converter has no `Erf` and no `Erfc`. It knows them only as a part of `0.5 * x * (1 + erf(x / sqrt(2)))`
//! or `0.5 * x * erfc(-x * sqrt(0.5))`, which it matches op for op. oneDNN's remapper fuses the same patterns.

use grapline_ir::{NodeId, Op};

use crate::{Editor, Miss, Patch, ensure};

fn is_error_function(op: Op) -> bool {
    matches!(op, Op::Erf | Op::Erfc)
}

impl Editor<'_> {
    /// A patch may fold all of a GELU, copy it or change its layout, but not replace a part.
    pub(super) fn check_gelu_stays_whole(&self, patch: &Patch, doomed: &[NodeId]) -> Result<(), Miss> {
        let is_whole =
            || patch.reads().next().is_none() || patch.nodes.iter().any(|it| is_error_function(it.operation.op()));
        let is_touched = self.may_have(is_error_function) && doomed.iter().any(|&id| self.is_in_gelu(id));
        ensure(
            !is_touched || patch.only_moves_axes || is_whole(),
            "it is a part of a GELU, which converters match as it is",
        )
    }

    fn is_in_gelu(&self, id: NodeId) -> bool {
        let sole_reader = |id: NodeId| if let [only] = self[id].uses() { Some(only.node) } else { None };
        let reads =
            |id: NodeId, is_wanted: &dyn Fn(NodeId) -> bool| self[id].inputs().iter().any(|it| is_wanted(it.node));
        let is_erf = |id: NodeId| is_error_function(self[id].op());
        let is_scaling =
            |id: NodeId| matches!(self[id].op(), Op::Mul | Op::RealDiv) && sole_reader(id).is_some_and(is_erf);
        let is_gate = |id: NodeId| is_erf(id) || matches!(self[id].op(), Op::Add | Op::AddV2) && reads(id, &is_erf);
        let is_gated = |id: NodeId| self[id].op() == Op::Mul && reads(id, &is_gate);
        match self[id].op() {
            Op::Neg => sole_reader(id).is_some_and(is_scaling),
            // The half multiplies `x`, the gate, or their product.
            Op::Mul => is_scaling(id) || is_gated(id) || reads(id, &is_gated) || sole_reader(id).is_some_and(is_gated),
            _ => is_scaling(id) || is_gate(id),
        }
    }
}
