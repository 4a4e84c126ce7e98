//! `function`: calls, and the functions behind them.

mod inline;

use grapline_optimizer::rewrite::RulePass;

pub(crate) const PASS: RulePass =
    RulePass { name: "function", summary: "Inlines calls, and trims the functions that stay.", rules: &[inline::RULE] };
