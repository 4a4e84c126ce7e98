//! The flags that load plugins. A model or a config never loads one.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use grapline_optimizer::{Failure, Job, PluginOptions};

/// The `grapline` executable, where this process is another program.
pub static HOST: OnceLock<PathBuf> = OnceLock::new();

fn host() -> std::io::Result<PathBuf> {
    HOST.get().cloned().map_or_else(std::env::current_exe, Ok)
}

#[derive(clap::Args)]
#[command(next_help_heading = "Plugins")]
pub struct Plugins {
    /// Load a Grappler plugin, or each one in a folder, and run it after the passes. May be repeated
    #[arg(long, value_name = "[NAME=]LIBRARY")]
    plugin: Vec<OsString>,
    /// The device type to assume for unplaced nodes [default: for a plugin, its own]
    #[arg(long, value_name = "TYPE")]
    device: Option<String>,
    #[command(flatten)]
    hosting: Hosting,
}

#[derive(clap::Args)]
pub struct Hosting {
    /// Set a parameter of a plugin's optimizer. May be repeated
    #[arg(long, value_name = "NAME.KEY=VALUE")]
    pub plugin_option: Vec<String>,
    /// The TensorFlow for the plugins, and to run models in: its package folder, or any that holds its libraries
    #[arg(long, value_name = "DIR")]
    tensorflow: Option<PathBuf>,
    /// The time limit for loading a plugin, and for each graph that it optimizes [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    plugin_timeout: Option<Duration>,
}

impl Plugins {
    pub fn apply(self, job: &mut Job) {
        let libraries = self.plugin.iter().map(|argument| split_name(argument));
        job.plugin = libraries.map(|(name, path)| (name.map(str::to_owned), path.to_owned())).collect();
        (job.device, job.plugin_option) = (self.device, self.hosting.plugin_option);
        (job.tensorflow, job.plugin_timeout) = (self.hosting.tensorflow, self.hosting.plugin_timeout);
        job.plugin_host = host().ok();
    }
}

impl Hosting {
    pub fn options(&self) -> Result<PluginOptions, Failure> {
        host_options(&self.tensorflow, self.plugin_timeout)
    }
}

pub fn host_options(tensorflow: &Option<PathBuf>, timeout: Option<Duration>) -> Result<PluginOptions, Failure> {
    let own =
        host().map_err(|error| Failure::Input(format!("cannot find this executable, which hosts plugins: {error}")))?;
    let mut options = PluginOptions::new(own);
    options.tensorflow.clone_from(tensorflow);
    options.timeout = timeout.unwrap_or(options.timeout);
    Ok(options)
}

/// Splits `NAME=PATH`, unless the whole argument names an existing file.
pub fn split_name(argument: &OsStr) -> (Option<&str>, &Path) {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((name, path)) if is_name(name) && !Path::new(argument).exists() => (Some(name), path.as_ref()),
        _ => (None, argument.as_ref()),
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("must be a positive number of seconds")
}
