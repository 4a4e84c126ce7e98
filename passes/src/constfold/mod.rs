//! `constfold`: constant folding.

mod certain_draw;
mod empty_result;
mod evaluate;
mod known_value;
mod passed_check;
mod uniform_fill;

use grapline_pipeline::RulePass;

use crate::compiled;

/// The largest dense size of a new constant. TensorFlow materializes each constant when it loads a model, even in a
/// branch that never runs, and keeps it in memory.
const MAX_MATERIALIZED_BYTES: usize = 8 << 20;

pub(crate) const PASS: RulePass = RulePass {
    name: "constfold",
    summary: "Replaces what can be computed from constants and known shapes with its value.",
    rules: &[
        uniform_fill::RULE,
        evaluate::RULE,
        known_value::RULE,
        empty_result::RULE,
        passed_check::RULE,
        certain_draw::RULE,
        compiled::CAST_FILL,
        compiled::CONSTANT_DIVISOR,
    ],
};
