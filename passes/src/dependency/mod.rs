//! `dependency`: control edges, and the nodes that are there only for them.

mod constant_controls;
mod idle_controls;
mod implied_controls;
mod named_result;
mod ordering_identity;
mod unread_nodes;

use grapline_pipeline::RulePass;

pub(crate) const PASS: RulePass = RulePass {
    name: "dependency",
    summary: "Removes control edges that order nothing or are implied, and nodes that only relay them.",
    rules: &[
        implied_controls::RULE,
        idle_controls::RULE,
        unread_nodes::RULE,
        ordering_identity::RULE,
        constant_controls::RULE,
        named_result::RULE,
    ],
};
