//! The `grapline` command: arguments, terminal output and exit codes.

mod commands;
mod flags;
mod ui;

use std::{env, num::NonZero, panic, process::ExitCode};

use clap::{Parser, Subcommand};
use grapline_model::InputWatch;
use grapline_optimizer::Failure;
use grapline_support::{human::panic_text, os, with_threads};

use crate::{
    commands::{bench, check, completions, convert, diff, inspect, optimize, passes, plugin, rules, run, verify},
    ui::terminal,
};

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Optimizes TensorFlow models without TensorFlow.
#[derive(Parser)]
#[command(name = "grapline", version)]
#[command(after_help = "Examples:
  grapline inspect model.pb
  grapline optimize model.pb -o small.pb --fetch logits --verify
  grapline optimize saved -o frozen.pb --freeze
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

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    grapline_plugin_host::serve_if_asked();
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
            Self::Verify(args) => reading_models(None, |inputs| verify::run(*args, inputs)),
            Self::Bench(args) => reading_models(None, |inputs| bench::run(*args, inputs)),
            Self::Run(args) => reading_models(None, |inputs| run::run(args, inputs)),
            Self::Inspect(args) => reading_models(NonZero::new(1), |inputs| inspect::run(args, inputs)),
            Self::Diff(args) => reading_models(None, |inputs| diff::run(args, inputs)),
            Self::Check(args) => reading_models(None, |inputs| check::run(*args, inputs)),
            Self::Convert(args) => with_threads(None, || convert::run(args)),
            Self::Plugin(args) => with_threads(None, || plugin::run(args)),
            Self::Rules(args) => with_threads(None, || rules::run(args)),
            Self::Passes(args) => passes::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}

fn reading_models(
    threads: Option<NonZero<usize>>,
    work: impl FnOnce(&InputWatch) -> Result<(), Failure> + Send,
) -> Result<(), Failure> {
    with_threads(threads, || InputWatch::during(work))
}
