//! `implementation_selector`: picks among device-specific implementations ahead of time, for the `--device`.

mod device_index;
mod preferred_function;

use grapline_ir::{DeviceName, Node};
use grapline_pipeline::RulePass;

pub(crate) const PASS: RulePass = RulePass {
    name: "implementation_selector",
    summary: "With --device, picks that device's variant of a Keras LSTM or GRU. Without it, does nothing.",
    rules: &[device_index::RULE, preferred_function::RULE],
};

/// Whether the node has no device type, or has this one.
fn may_run_on(node: &Node, device: &str) -> bool {
    let placed = node.device().and_then(|name| DeviceName::parse(name)?.kind);
    placed.is_none_or(|kind| kind.eq_ignore_ascii_case(device))
}
