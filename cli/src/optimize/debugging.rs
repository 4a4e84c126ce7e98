//! The flags of `grapline optimize` that help to find one rewrite among many.

use std::{fmt::Write, path::PathBuf};

use grapline_optimizer::{Config, Explanation, Model, Report};
use grapline_proto::did_you_mean;

use crate::terminal;

#[derive(clap::Args)]
#[command(next_help_heading = "Debugging")]
pub struct Debugging {
    /// Say which rules removed or changed this node, or why they declined. May be repeated
    #[arg(long, value_name = "NODE")]
    explain: Vec<String>,
    /// Write the graph into this folder after each run of a pass that changes it
    #[arg(long, value_name = "DIR")]
    pub dump_dir: Option<PathBuf>,
    /// Stop after this many rewrites, and name the last
    #[arg(long, value_name = "N")]
    stop_after: Option<u64>,
}

impl Debugging {
    pub fn configure(&self, config: &mut Config) {
        self.explain.iter().for_each(|node| config.explain(node));
        self.stop_after.into_iter().for_each(|count| config.stop_after(count));
    }

    /// What the flags ask to be told. `model` is the result, and `input` has the names that the model had at first.
    pub fn answers(&self, report: &Report, model: &Model, input: &[String]) -> String {
        let mut text = String::new();
        for explanation in &report.explanations {
            _ = write_explanation(&mut text, explanation, model, input);
        }
        match (&report.last_rewrite, self.stop_after) {
            (Some(last), _) => _ = writeln!(text, "Stopped after {}.", terminal::escape(&last.to_string())),
            (None, Some(1..)) => _ = writeln!(text, "The run ended by itself, after {} rewrites.", report.rewrites),
            _ => {}
        }
        text
    }

    /// The names that [`Self::answers`] needs.
    pub fn names_in(&self, model: &Model) -> Vec<String> {
        if self.explain.is_empty() { Vec::new() } else { model.node_names().map(str::to_owned).collect() }
    }
}

fn write_explanation(
    text: &mut String,
    explanation: &Explanation,
    model: &Model,
    input: &[String],
) -> std::fmt::Result {
    let Explanation { node, changes, refusals, .. } = explanation;
    let (was_there, is_there) = (input.contains(node), model.node_names().any(|name| name == node));
    if !was_there && changes.is_empty() {
        let hint = did_you_mean(node, input.iter().map(String::as_str));
        terminal::warning(&format!("cannot explain {node:?}: the model never has a node of this name{hint}"));
        return Ok(());
    }
    writeln!(text, "{node:?} {}", if is_there { "stays" } else { "is gone" })?;
    for (rewrite, change) in changes {
        writeln!(text, "  {}", terminal::escape(&format!("{rewrite}: {change}")))?;
    }
    if is_there {
        refusals.iter().try_for_each(|(pass, rule, reason)| writeln!(text, "  {pass}/{rule} declined: {reason}"))?;
    } else if changes.last().is_none_or(|(_, change)| !change.starts_with("removed")) {
        writeln!(text, "  it went with its function, which was inlined or no longer needed")?;
    }
    Ok(())
}
