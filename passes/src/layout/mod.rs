//! `layout`: a graph that keeps its channels first, as GPUs like them, made to run on a CPU.
//!
//! One walk in order turns each op into its channels-last form and a `Transpose` back. The op's readers look through
//! that `Transpose` in their turn, so it is left only where the layout is seen: at the outputs, or at a `Reshape`.

mod agnostic;
mod conversion;
mod sensitive;

use grapline_pipeline::RulePass;
use grapline_proto::pb::rewriter_config::CpuLayout;

use crate::prelude::*;

pub(crate) const PASS: RulePass = RulePass {
    name: "layout",
    summary: "With `cpu_layout_conversion: NCHW_TO_NHWC`, moves the channels last so that the graph runs on a CPU.",
    rules: &[RULE],
};

const RULE: Rule = Rule {
    name: "channels-last",
    summary: "Converts NCHW and NCDHW ops. From `safe` on it converts the ops between them too, which leaves Transposes only at the edges.",
    numerics: Numerics::Exact,
    action: Action::Graph(convert),
};

fn convert(graph: &mut Editor, rule: &Rule) {
    if graph.context().rewriter_config().cpu_layout_conversion() != CpuLayout::NchwToNhwc {
        return;
    }
    // Moved elements are summed in another order, and some fall to the code that handles the end of a tensor.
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
            // The editor sees to it that variables are looked at after the same waits.
            ensure(graph.effect(id) <= Effect::Reads, "it has an effect")?;
            let patch = propose(graph, id)?;
            Ok(patch.preserves_effects().changes_only_layout())
        });
        has_begun |= outcome.is_ok();
    }
}
