//! `pruning`: what nothing needs, and what only hands a tensor on.

mod pass_through;
mod split_identity_n;
mod unneeded_nodes;
mod unreached_functions;

use grapline_pipeline::RulePass;

pub(crate) const PASS: RulePass = RulePass {
    name: "pruning",
    summary: "Removes nodes and functions that nothing needs, and nodes that only pass a tensor on.",
    rules: &[unneeded_nodes::RULE, pass_through::RULE, split_identity_n::RULE, unreached_functions::RULE],
};
