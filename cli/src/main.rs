//! The `grapline` command: arguments, terminal output and exit codes.

mod check;
mod comparing;
mod completions;
mod convert;
mod diff;
mod failure;
mod files;
mod inputs;
mod inspect;
mod names;
mod optimize;
mod passes;
mod pipeline;
mod pipeline_options;
mod places;
mod plugin;
mod plugin_options;
mod progress;
mod reports;
mod run;
mod run_options;
mod target;
mod terminal;
mod threads;
mod verify;

use std::{num::NonZero, process::ExitCode};

use clap::{Parser, Subcommand};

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

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    grapline_plugin_host::serve_if_asked();
    let command = Cli::parse().command;
    inputs::prepare();
    threads::start(match &command {
        Command::Optimize(args) => args.threads,
        Command::Inspect(_) | Command::Passes(_) | Command::Completions(_) => Some(NonZero::<usize>::MIN),
        _ => None,
    });
    let outcome = inputs::blame_changes(|| match command {
        Command::Optimize(args) => optimize::run(*args),
        Command::Verify(args) => verify::run(*args),
        Command::Run(args) => run::run(args),
        Command::Passes(args) => passes::run(args),
        Command::Plugin(args) => plugin::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Check(args) => check::run(*args),
        Command::Convert(args) => convert::run(args),
        Command::Completions(args) => completions::run(args),
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
