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
    commands::{check, completions, convert, diff, inspect, optimize, passes, plugin, run, verify},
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
enum Command {
    Optimize(Box<optimize::Args>),
    Inspect(inspect::Args),
    Convert(convert::Args),
    Diff(diff::Args),
    Check(Box<check::Args>),
    Run(run::Args),
    Verify(Box<verify::Args>),
    Passes(passes::Args),
    Plugin(plugin::Args),
    Completions(completions::Args),
}

/// Huge pages pay off only for a heap larger than this.
#[cfg(target_os = "linux")]
const SMALL_HEAP_BYTES: usize = 16 << 20;

/// Rust's usual exit code for a panic.
const PANICKED: u8 = 101;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    {
        grapline_plugin_host::serve_if_asked();
        // The allocator fills its arena from the start.
        os::use_small_pages(&*Box::new(0), SMALL_HEAP_BYTES);
    }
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
            Self::Run(args) => reading_models(None, |inputs| run::run(args, inputs)),
            Self::Inspect(args) => reading_models(NonZero::new(1), |inputs| inspect::run(args, inputs)),
            Self::Diff(args) => reading_models(None, |inputs| diff::run(args, inputs)),
            Self::Check(args) => reading_models(None, |inputs| check::run(*args, inputs)),
            Self::Convert(args) => with_threads(None, || convert::run(args)),
            Self::Plugin(args) => with_threads(None, || plugin::run(args)),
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
