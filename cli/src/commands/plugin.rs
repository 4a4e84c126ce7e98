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

/// Check a Grappler plugin, or start a new one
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
        after_help = "Exits with 1 if the plugin breaks its contract, or gives different results in two processes."
    )]
    Check {
        /// A shared library, or a folder of them
        #[arg(value_name = "[NAME=]LIBRARY")]
        library: OsString,
        #[command(flatten)]
        hosting: Hosting,
    },
    /// Write a plugin in Rust that is ready to build
    New {
        /// A new or empty folder, after which the plugin is named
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
    let plugins = Plugin::load_as(name, path, &hosting.options()?).map_err(|error| match error {
        PluginError::Failed { .. } => Failure::Finding(error.to_string()),
        _ => error.into(),
    })?;
    let mut faults = 0;
    for plugin in &plugins {
        // Among several libraries, each takes the options for its own optimizers.
        let is_of = |plugin: &Plugin, option: &str| {
            plugin.optimizers().iter().any(|info| option.split('.').next() == Some(&info.name))
        };
        let mut options = hosting.plugin_option.clone();
        options.retain(|option| is_of(plugin, option) || !plugins.iter().any(|other| is_of(other, option)));
        terminal::to_stdout(&registration(plugin))?;
        let check = plugin.check(name, &options)?;
        terminal::to_stdout(&results(&check))?;
        check.warnings.iter().for_each(|warning| terminal::warning(warning));
        faults += check.faults.len();
    }
    match faults {
        0 => Ok(()),
        _ => Err(Failure::Finding(format!("the check found {}", counted(faults as u64, "fault")))),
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
        let changes = run.changes.map_or_else(|| "fault".to_owned(), |count| count.to_string());
        [run.optimizer.clone(), run.sample.to_owned(), changes, run.new_ops.join(", ")]
    });
    let head = ["optimizer", "sample", "changes", "new ops"].map(str::to_owned);
    let mut verdict: String =
        check.faults.iter().map(|fault| format!("{BOLD}fault:{BOLD:#} {}\n", escape(fault))).collect();
    if verdict.is_empty() {
        verdict.push_str("It keeps its contract, and gives the same results in two processes.\n");
    }
    format!("{}\n{verdict}", terminal::table([Left; 4], [head].into_iter().chain(rows)))
}

fn new(folder: &Path) -> Result<(), Failure> {
    let fail = |cause: &dyn std::fmt::Display| {
        Failure::Input(format!("cannot make a plugin in {}: {cause}", folder.display()))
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

/// A name that Cargo takes, and that no pass and no crate of the plugin's has.
fn crate_name(folder: &str) -> String {
    let name = folder.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_lowercase();
    let is_taken = name == "grapline_plugin_abi" || grapline_passes::registry().is_pass_name(&name);
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) && !is_taken { name } else { format!("plugin_{name}") }
}
