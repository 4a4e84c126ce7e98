//! `grapline plugin`.

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use grapline_optimizer::{Failure, Plugin, PluginError};
use grapline_pipeline::plugin::PluginCheck;

use crate::{
    flags::plugins::{Hosting, split_name},
    ui::terminal::{self, Align::Left, BOLD, counted, escape},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline plugin check libvendor.so
  grapline plugin new my-plugin")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what a library registers, and run it twice on sample graphs
    #[command(
        after_help = "Exits with 1 if the plugin violates the plugin API, or gives different results in two processes."
    )]
    Check {
        /// A shared library, or a folder of them
        #[arg(value_name = "[NAME=]LIBRARY")]
        library: OsString,
        #[command(flatten)]
        hosting: Hosting,
    },
    /// Create a Rust plugin project that is ready to build
    New {
        /// A new or empty folder, whose name becomes the plugin's
        folder: PathBuf,
    },
}

pub fn run(args: Args) -> Result<(), Failure> {
    match args.command {
        Command::Check { library, hosting } => check(&library, &hosting),
        Command::New { folder } => new(&folder),
    }
}

fn check(library: &OsString, hosting: &Hosting) -> Result<(), Failure> {
    let (name, path) = split_name(library);
    let plugins = Plugin::load_as(name, path, &hosting.options()?, false).map_err(|error| match error {
        PluginError::Failed { .. } => Failure::Finding(error.to_string()),
        _ => error.into(),
    })?;
    let mut errors = 0;
    for plugin in &plugins {
        // With several libraries, each gets only the options for its own optimizers.
        let is_of = |plugin: &Plugin, option: &str| {
            plugin.optimizers().iter().any(|info| option.split('.').next() == Some(&info.name))
        };
        let mut options = hosting.plugin_option.clone();
        options.retain(|option| is_of(plugin, option) || !plugins.iter().any(|other| is_of(other, option)));
        terminal::to_stdout(&registration(plugin))?;
        let check = plugin.check(name, &options)?;
        terminal::to_stdout(&results(&check))?;
        check.warnings.iter().for_each(|warning| terminal::warning(warning));
        errors += check.errors.len();
    }
    match errors {
        0 => Ok(()),
        _ => Err(Failure::Finding(format!("the check found {}", counted(errors as u64, "error")))),
    }
}

fn registration(plugin: &Plugin) -> String {
    let tensorflow = plugin.tensorflow_version().map_or_else(
        || "without TensorFlow".to_owned(),
        |version| format!("with TensorFlow {version}, and {} ops that grapline lacks", plugin.op_names().count()),
    );
    let rows = plugin.optimizers().iter().map(|info| {
        let vetoes = if info.vetoes.is_empty() { "none".to_owned() } else { info.vetoes.join(", ") };
        [info.name.clone(), info.device_type.clone(), if info.takes_parameters { "yes" } else { "no" }.into(), vetoes]
    });
    let head = ["optimizer", "device", "parameters", "vetoes"].map(str::to_owned);
    let (path, table) =
        (escape(&plugin.path().to_string_lossy()), terminal::table([Left; 4], [head].into_iter().chain(rows)));
    format!("{BOLD}{path}{BOLD:#}, loaded {}\n{table}\n", escape(&tensorflow))
}

fn results(check: &PluginCheck) -> String {
    let rows = check.runs.iter().map(|run| {
        let changes = run.changes.map_or_else(|| "error".to_owned(), |count| count.to_string());
        [run.optimizer.clone(), run.sample.to_owned(), changes, run.new_ops.join(", ")]
    });
    let head = ["optimizer", "sample", "changes", "new ops"].map(str::to_owned);
    let mut verdict: String =
        check.errors.iter().map(|error| format!("{BOLD}error:{BOLD:#} {}\n", escape(error))).collect();
    if verdict.is_empty() {
        verdict.push_str("It follows the plugin API, and gives the same results in two processes.\n");
    }
    format!("{}\n{verdict}", terminal::table([Left; 4], [head].into_iter().chain(rows)))
}

fn new(folder: &Path) -> Result<(), Failure> {
    let fail = |cause: &dyn std::fmt::Display| {
        Failure::Input(format!("cannot create a plugin in {}: {cause}", folder.display()))
    };
    match fs::read_dir(folder).map(|mut entries| entries.next().is_some()) {
        Ok(true) => return Err(fail(&"the folder is not empty; name a new one")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(fail(&error)),
        _ => {}
    }
    let whole = std::path::absolute(folder).map_err(|error| fail(&error))?;
    let name = crate_name(&whole.file_name().unwrap_or_default().to_string_lossy());
    for (path, contents) in grapline_plugin_abi::scaffold::files(&name) {
        let path = folder.join(path);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, contents));
        written.map_err(|error| fail(&error))?;
    }
    terminal::to_stdout(&format!(
        "Wrote the plugin {name} in {}. Its optimizer is in src/lib.rs. In that folder, run:\n  \
         cargo build --release\n  grapline plugin check target/release/lib{name}.so\n",
        escape(&folder.to_string_lossy())
    ))
}

/// A valid crate name that clashes with no pass and no dependency of the plugin.
fn crate_name(folder: &str) -> String {
    let name = folder.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_lowercase();
    let is_taken = name == "grapline_plugin_abi" || grapline_passes::registry().is_pass_name(&name);
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) && !is_taken { name } else { format!("plugin_{name}") }
}
