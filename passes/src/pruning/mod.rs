//! `pruning`: removes unused nodes and functions, and identity ops.

mod unneeded_nodes;
mod unreached_functions;

use grapline_pipeline::RulePass;

use crate::compiled;

pub(crate) const PASS: RulePass = RulePass {
    name: "pruning",
    summary: "Removes unused nodes and functions, and nodes that only forward a tensor.",
    rules: &[unneeded_nodes::RULE, compiled::PASS_THROUGH, compiled::SPLIT_IDENTITY_N, unreached_functions::RULE],
};
