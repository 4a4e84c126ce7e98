//! `grapline passes`.

use grapline_optimizer::{Config, Failure, Pipeline};

use crate::ui::terminal::{self, Align::Left, BOLD};

#[derive(clap::Args)]
#[command(after_help = "Each rule is shown with the lowest --numerics level at which it runs.
`grapline optimize` takes a pass's name in --passes, and a pass's or a rule's in --skip.

Examples:
  grapline passes | less")]
pub struct Args {}

pub fn run(Args {}: Args) -> Result<(), Failure> {
    let registry = grapline_passes::registry();
    let pipeline = Pipeline::new(&registry, &Config::default())?;
    let mut passes: Vec<_> = registry
        .passes()
        .iter()
        .map(|pass| (pipeline.schedule().position(|(name, _)| name == pass.name()), pass))
        .collect();
    passes.sort_by_key(|(place, _)| place.unwrap_or(usize::MAX));
    let sections = passes.into_iter().map(|(place, pass)| {
        let when = if place.is_some() { "on by default" } else { "off by default" };
        let toggle = pass.toggle().map(|field| format!("; {field}")).unwrap_or_default();
        let rules = pass.rules().iter().map(|rule| [rule.name.into(), rule.numerics.to_string(), rule.summary.into()]);
        let rules = terminal::table([Left; 3], rules);
        format!("{BOLD}{}{BOLD:#} ({when}{toggle})\n{}\n{rules}", pass.name(), pass.summary())
    });
    terminal::to_stdout(&sections.collect::<Vec<_>>().join("\n"))
}
