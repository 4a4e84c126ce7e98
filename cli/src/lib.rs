//! The `grapline` command: arguments, terminal output and exit codes. It is a library for the sake of the Python package.

pub mod api;
mod build;
mod checking;
mod commands;
mod flags;
mod keywords;
mod reading;
mod ui;

use std::{env, panic, process::ExitCode};

use clap::{Parser, Subcommand};
use grapline_optimizer::Failure;
use grapline_support::{human::panic_text, os, with_threads};

use crate::{
    commands::{bench, check, completions, convert, diff, init, inspect, optimize, passes, plugin, rules, run, verify},
    ui::terminal,
};

/// Optimizes TensorFlow models without TensorFlow.
#[derive(Parser)]
#[command(name = "grapline", version)]
#[command(after_help = "Examples:
  grapline inspect model.pb
  grapline optimize model.pb -o small.pb --fetch logits --verify
  grapline optimize saved -o frozen.pb --freeze
  grapline init && grapline build
  grapline help optimize")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Rewrite a model into a smaller one that computes the same results
    Optimize(Box<optimize::Args>),
    /// Optimize, verify and check all the models of a grapline.yaml, skipping those that are unchanged
    Build(commands::build::Args),
    /// Write a grapline.yaml for the models in a folder
    Init(init::Args),
    /// Show a model's signatures, inputs, likely outputs, ops, parameters, devices and functions
    Inspect(inspect::Args),
    /// Write a model in another format, and change nothing else
    Convert(convert::Args),
    /// Show how two models differ in nodes, attrs, weights, functions and signatures. Exits with 1 if they do
    Diff(diff::Args),
    /// Validate a model, and check it against a policy. Exits with 1 if there are findings
    Check(Box<check::Args>),
    /// Run a model once, and print or save its outputs
    Run(run::Args),
    /// Check that two models have the same interface and compute the same results
    Verify(Box<verify::Args>),
    /// Measure how fast a model starts and runs in TensorFlow, or two side by side
    Bench(Box<bench::Args>),
    /// List the passes and their rules
    Passes(passes::Args),
    /// Test the rules of a rule file
    Rules(rules::Args),
    /// Check a Grappler plugin, or create a new one
    Plugin(plugin::Args),
    /// Print a shell completion script
    Completions(completions::Args),
}

/// Rust's usual exit code for a panic.
const PANICKED: u8 = 101;

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    os::survive_truncation();
    terminal::start_log();
    // Panics are caught and reported as errors, so the default hook would only add noise.
    if env::var_os("RUST_BACKTRACE").is_none() {
        panic::set_hook(Box::new(|_| {}));
    }
    let (code, message) = match panic::catch_unwind(|| command.run()) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(failure)) => (failure.exit_code(), failure.to_string()),
        Err(panic) => (PANICKED, format!("grapline panicked: {}; RUST_BACKTRACE=1 shows where", panic_text(&*panic))),
    };
    if !message.is_empty() {
        terminal::error(&message);
    }
    ExitCode::from(code)
}

impl Command {
    fn run(self) -> Result<(), Failure> {
        match self {
            Self::Optimize(args) => optimize::run(*args),
            Self::Build(args) => commands::build::run(args),
            Self::Init(args) => init::run(args),
            Self::Verify(args) => verify::run(*args),
            Self::Bench(args) => bench::run(*args),
            Self::Run(args) => run::run(args),
            Self::Inspect(args) => inspect::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Check(args) => check::run(*args),
            Self::Convert(args) => convert::run(args),
            Self::Plugin(args) => plugin::run(args),
            Self::Rules(args) => with_threads(None, || rules::run(args)),
            Self::Passes(args) => passes::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
