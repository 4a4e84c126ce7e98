//! The answers to `--explain` and `--stop-after`.

use std::fmt::{self, Write};

use grapline_optimizer::{Explanation, Model, Report};

use super::terminal::escape;

/// `model` is the optimized model.
pub fn answers(report: &Report, model: &Model, stop_after: Option<u64>) -> String {
    let mut text = String::new();
    for explanation in &report.explanations {
        _ = write_explanation(&mut text, explanation, model);
    }
    match (&report.last_rewrite, stop_after) {
        (Some(last), _) => _ = writeln!(text, "Stopped after {}.", escape(&last.to_string())),
        (None, Some(1..)) => {
            _ = writeln!(text, "The run finished before the limit, after {} rewrites.", report.rewrites)
        }
        _ => {}
    }
    text
}

fn write_explanation(text: &mut String, explanation: &Explanation, model: &Model) -> fmt::Result {
    let Explanation { node, changes, refusals, .. } = explanation;
    let is_there = model.node_names().any(|name| name == node);
    writeln!(text, "{node:?} {}", if is_there { "stays" } else { "is gone" })?;
    for (rewrite, change) in changes {
        writeln!(text, "  {}", escape(&format!("{rewrite}: {change}")))?;
    }
    if is_there {
        refusals
            .iter()
            .try_for_each(|(pass, rule, reason)| writeln!(text, "  {pass}/{rule} declined: {}", escape(reason)))?;
    } else if changes.last().is_none_or(|(_, change)| !change.starts_with("removed")) {
        writeln!(text, "  it was removed with its function, which was inlined or no longer needed")?;
    }
    Ok(())
}
