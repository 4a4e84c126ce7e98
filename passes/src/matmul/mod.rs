//! `matmul`: fewer and quicker matrix products. `docs/performance.md` has what each form costs in TensorFlow.

mod einsum_weights;
mod flat_batch;
mod read_rows;
mod tied_lookup;
mod transposed_weights;
mod unrolled_inputs;

use grapline_target::Target;

use crate::prelude::*;

pub(crate) const PASS: RulePass = RulePass {
    name: "matmul",
    summary: "Gives matrix products the form that TensorFlow runs quickest, and computes only the rows that are read. It does nothing for a target other than TensorFlow.",
    rules: &[
        read_rows::RULE,
        flat_batch::RULE,
        transposed_weights::RULE,
        einsum_weights::RULE,
        compiled::TALL_WEIGHTS,
        tied_lookup::RULE,
        unrolled_inputs::RULE,
    ],
};

fn check_runs_in_tensorflow(graph: &Editor, root: NodeId) -> Result<(), Miss> {
    ensure(graph.context().target().is_none_or(Target::is_tensorflow), "the target has kernels of its own")?;
    ensure(!graph.is_compiled(root), "XLA compiles it, and picks its form")
}

/// Whether a patch that changes the node's rounding will be accepted. A rule that rewrites several nodes, and pays only
/// if all of them change, asks before it starts.
fn can_rewrite(graph: &Editor, id: NodeId) -> bool {
    graph.frame(id) == grapline_ir::FrameId::ROOT
        && graph.is_pure(id)
        && graph.may_change_rounding(id)
        && check_runs_in_tensorflow(graph, id).is_ok()
}
