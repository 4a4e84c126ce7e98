//! `shape`: arithmetic on sizes that are known only as symbols.

mod equal_value;
mod first_shape;

use grapline_pipeline::RulePass;

use crate::compiled;

pub(crate) const PASS: RulePass = RulePass {
    name: "shape",
    summary: "Simplifies arithmetic on sizes that are not known until the model runs, and computes each size once.",
    rules: &[first_shape::RULE, compiled::RESHAPE_TARGET, equal_value::RULE, compiled::FILL_LIKE],
};
