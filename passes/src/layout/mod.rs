//! `layout`: converts a channels-first (NCHW) graph, as built for GPUs, to channels-last so that it runs on a CPU.
//!
//! One topological walk replaces each op with its channels-last form and a `Transpose` back. Its consumers then look
//! through that `Transpose`, so one remains only where the layout is observable: at the outputs, or at a `Reshape`.

mod agnostic;
mod conversion;
mod sensitive;

use grapline_proto::pb::rewriter_config::CpuLayout;

use crate::prelude::*;

pub(crate) const PASS: RulePass = RulePass {
    name: "layout",
    summary: "With `cpu_layout_conversion: NCHW_TO_NHWC`, moves the channels last so that the graph runs on a CPU.",
    rules: &[RULE],
};

const RULE: Rule = Rule {
    name: "channels-last",
    summary: "Converts NCHW and NCDHW ops to channels-last. At `safe`, also those that sum over the batch, and the ops in between, so that Transposes remain only at the boundaries. At `fast`, also a Cast of floats to integers.",
    numerics: Numerics::Exact,
    action: Action::Graph(convert),
};

fn convert(graph: &mut Editor, rule: &Rule) {
    if graph.context().rewriter_config().cpu_layout_conversion() != CpuLayout::NchwToNhwc {
        return;
    }
    // In the new layout, sums run in another order, and other elements fall to the scalar code at the end of a tensor.
    let may_follow = graph.allows(Numerics::Safe);
    let mut has_begun = false;
    for id in graph.order() {
        let propose = match () {
            _ if graph[id].is_removed() => continue,
            _ if graph[id].is_channels_first() => sensitive::propose,
            _ if has_begun && may_follow => agnostic::propose,
            _ => continue,
        };
        let outcome = graph.attempt(rule, id, |graph| {
            // The editor ensures that variables are read after the same dependencies.
            ensure(graph.effect(id) <= Effect::Reads, "it has a side effect")?;
            let patch = propose(graph, id)?;
            Ok(patch.preserves_effects().changes_only_layout())
        });
        has_begun |= outcome.is_ok();
    }
}
