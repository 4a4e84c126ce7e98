//! What a job says about its rule files.

use grapline_pipeline::USER_RULES;
use grapline_rules::Rules;
use grapline_support::human::list;

use crate::{Model, Report};

/// The rules that the run never applied, and the likely cause.
pub(super) fn note(rules: &Rules, report: &Report, model: &Model) -> Option<String> {
    let changes = &report.passes.iter().find(|pass| pass.name == USER_RULES && pass.runs > 0)?.changes;
    let idle = Vec::from_iter(rules.rules().iter().map(|rule| rule.name).filter(|name| !changes.contains_key(name)));
    let names = list(&Vec::from_iter(idle.iter().map(|name| format!("{name:?}"))), 5)?;
    let lacks_gradient =
        model.program().keeps_gradients() && idle.iter().any(|rule| !rules.vendor_ops(rule).is_empty());
    let advice = if lacks_gradient { ". A custom op has no gradient, so a SavedModel needs --freeze" } else { "" };
    Some(format!("--rules: {names} applied nowhere; --explain NODE says how far a rule matches there{advice}"))
}

/// One for each op that was added without a signature.
pub(super) fn warnings(rules: &Rules, report: &Report) -> Vec<String> {
    let applied = report.passes.iter().filter(|pass| pass.name == USER_RULES).flat_map(|pass| pass.changes.keys());
    let unknown = applied.flat_map(|rule| {
        rules.vendor_ops(rule).into_iter().filter(|&(_, is_known)| !is_known).map(move |(op, _)| (rule, op))
    });
    let warning = |(rule, op)| {
        format!(
            "the rule {rule:?} added the unknown op {op:?}, and assumed that it has one output and the attr T; --op-defs gives its signature"
        )
    };
    unknown.map(warning).collect()
}
