//! `dependency`: control edges, and the nodes that exist only to carry them.

mod constant_controls;
mod idle_controls;
mod implied_controls;
mod named_result;
mod unread_nodes;

use grapline_pipeline::RulePass;

use crate::compiled;

pub(crate) const PASS: RulePass = RulePass {
    name: "dependency",
    summary: "Removes redundant control edges, and nodes that only relay control dependencies.",
    rules: &[
        implied_controls::RULE,
        idle_controls::RULE,
        unread_nodes::RULE,
        compiled::ORDERING_IDENTITY,
        constant_controls::RULE,
        named_result::RULE,
    ],
};
