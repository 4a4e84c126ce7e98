//! `grapline plugin`.

mod check;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use grapline_optimizer::Failure;

use crate::{
    reading::with_inputs,
    ui::terminal::{self, escape},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline plugin check libvendor.so model.pb saved
  grapline plugin new my-plugin")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what a library registers, run it twice on sample graphs and your models, and compare their results
    Check(Box<check::Args>),
    /// Create a Rust plugin project that is ready to build
    New {
        /// A new or empty folder, whose name becomes the plugin's
        folder: PathBuf,
    },
}

pub fn run(args: Args) -> Result<(), Failure> {
    match args.command {
        Command::Check(args) => with_inputs(None, false, |inputs| check::run(*args, inputs)),
        Command::New { folder } => new(&folder),
    }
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
