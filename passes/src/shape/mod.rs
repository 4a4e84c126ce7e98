//! `shape`: arithmetic on sizes that are known only as symbols.

mod equal_value;
mod fill_like;
mod first_shape;
mod reshape_target;

use grapline_pipeline::RulePass;

pub(crate) const PASS: RulePass = RulePass {
    name: "shape",
    summary: "Simplifies arithmetic on sizes that are not known until the model runs, and computes each size once.",
    rules: &[first_shape::RULE, reshape_target::RULE, equal_value::RULE, fill_like::RULE],
};
