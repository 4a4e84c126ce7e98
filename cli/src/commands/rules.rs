//! `grapline rules`.

use std::path::PathBuf;

use grapline_optimizer::{Failure, Plugin, RunOptions};
use grapline_rules::Rules;
use grapline_verify::rule_check::{RuleCheck, check_rules};

use crate::{
    flags::{files::OpDefs, running::EngineChoice},
    ui::terminal::{self, BOLD, counted, escape},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline rules check rules.yaml
  grapline rules check rules.yaml --tensorflow TF_DIR --plugin libkernels.so")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run both sides of each rule on graphs that are built from its pattern
    #[command(after_help = "Exits with 1 and a counterexample if a rule is wrong, and with 4 if one cannot be tested.")]
    Check {
        /// Rule files
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        op_defs: OpDefs,
        /// Selects the random graphs and values
        #[arg(long, value_name = "N", default_value_t)]
        seed: u64,
        #[command(flatten)]
        engine: EngineChoice,
    },
}

pub fn run(Args { command: Command::Check { files, op_defs, seed, engine } }: Args) -> Result<(), Failure> {
    let (mut options, mut reading) = (RunOptions::default(), op_defs.read_options()?);
    options.seed = seed;
    engine.configure(&mut options)?;
    for (path, hosting) in options.plugins.iter().zip(options.hosting.iter().cycle()) {
        Plugin::load_as(None, path, hosting, true)?.iter().for_each(|plugin| plugin.add_op_defs(&mut reading));
    }
    let checks = check_rules(Rules::load(&files, &reading.custom_ops)?, &options)?;
    terminal::to_stdout(&checks.iter().map(verdict).collect::<String>())?;
    let count = |is_counted: fn(&RuleCheck) -> bool| checks.iter().filter(|check| is_counted(check)).count() as u64;
    match (count(|check| check.counterexample.is_some()), count(|check| check.obstacle.is_some())) {
        (0, 0) if checks.is_empty() => Err(Failure::Input("there is no rule to check".to_owned())),
        (0, 0) => Ok(()),
        (0, untested) => Err(Failure::Unrunnable(format!("{} could not be tested", counted(untested, "rule")))),
        (wrong, _) => Err(Failure::Finding(format!("the check found a counterexample to {}", counted(wrong, "rule")))),
    }
}

fn verdict(RuleCheck { rule, graphs, exhausted, assumed, counterexample, obstacle }: &RuleCheck) -> String {
    let joined = |names: Vec<&str>| Some(names.join(", ")).filter(|names| !names.is_empty());
    let text = match (counterexample, obstacle, joined(assumed.iter().copied().collect())) {
        (Some(counterexample), ..) => format!("is wrong: {counterexample}"),
        (_, Some(obstacle), _) => format!("is not tested: {obstacle}"),
        (.., Some(ops)) => format!(
            "applies to {}. It is assumed that {ops} computes the pattern; --tensorflow with --plugin tests its kernel",
            counted(*graphs as u64, "graph")
        ),
        _ => {
            let every = joined(exhausted.iter().map(|dtype| dtype.name()).collect())
                .map(|dtypes| format!(", and on every {dtypes}"));
            format!("holds on {}{}", counted(*graphs as u64, "graph"), every.unwrap_or_default())
        }
    };
    format!("{BOLD}{rule}{BOLD:#} {}\n", Vec::from_iter(text.lines().map(escape)).join("\n  "))
}
