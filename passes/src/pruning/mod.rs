//! `pruning`: removes unused nodes and functions, and identity ops.

mod pass_through;
mod split_identity_n;
mod unneeded_nodes;
mod unreached_functions;

use grapline_pipeline::RulePass;

pub(crate) const PASS: RulePass = RulePass {
    name: "pruning",
    summary: "Removes unused nodes and functions, and nodes that only forward a tensor.",
    rules: &[unneeded_nodes::RULE, pass_through::RULE, split_identity_n::RULE, unreached_functions::RULE],
};
