//! The flags that load plugins. Nothing else does: no model, and no config.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    time::Duration,
};

use grapline_optimizer::{Config, Plugin, PluginOptions, Registry, RunOptions};

use crate::{failure::Failure, terminal};

#[derive(clap::Args)]
#[command(next_help_heading = "Plugins")]
pub struct Plugins {
    /// Load a Grappler plugin, or each one in a folder, and run it after the passes. May be repeated
    #[arg(long, value_name = "[NAME=]LIBRARY")]
    plugin: Vec<OsString>,
    /// The type of device that unplaced nodes are taken to be on [default: for a plugin, its own]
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
    /// The TensorFlow that the plugins were built for: its package folder, or any that holds its libraries
    #[arg(long, value_name = "DIR")]
    tensorflow: Option<PathBuf>,
    /// How long a plugin may take to load, and to answer for one graph [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    plugin_timeout: Option<Duration>,
}

impl Plugins {
    /// Adds a pass to `registry` for each of their optimizers. `will_verify` gives `--tensorflow` a use of its own.
    pub fn load(&self, registry: &mut Registry, will_verify: bool) -> Result<Vec<Plugin>, Failure> {
        let Hosting { tensorflow, plugin_timeout, .. } = &self.hosting;
        for (flag, is_given) in [("--tensorflow", tensorflow.is_some()), ("--plugin-timeout", plugin_timeout.is_some())]
        {
            if is_given && self.plugin.is_empty() && !(will_verify && tensorflow.is_some()) {
                terminal::warning(&format!("{flag} does nothing without --plugin"));
            }
        }
        let mut all = Vec::new();
        for argument in &self.plugin {
            let (name, path) = split_name(argument);
            let plugins = Plugin::load(path, &self.hosting.options()?)?;
            require_one(name, &plugins)?;
            plugins.iter().try_for_each(|plugin| plugin.register(name, registry))?;
            all.extend(plugins);
        }
        Ok(all)
    }

    /// Has the TensorFlow that was given, if any, run the model, with the plugins' kernels.
    pub fn lend_tensorflow(&self, options: &mut RunOptions) -> Result<(), Failure> {
        options.hosting = self.hosting.tensorflow.as_ref().map(|_| self.hosting.options()).transpose()?;
        options.plugins = self.files().collect();
        Ok(())
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.plugin.iter().map(|argument| split_name(argument).1.to_owned())
    }

    pub fn configure(&self, config: &mut Config, registry: &Registry) -> Result<(), Failure> {
        self.hosting.plugin_option.iter().try_for_each(|option| config.set_plugin_option(option, registry))?;
        Ok(self.device.iter().try_for_each(|device| config.set_device(device))?)
    }
}

impl Hosting {
    pub fn options(&self) -> Result<PluginOptions, Failure> {
        host_options(&self.tensorflow, self.plugin_timeout)
    }
}

pub fn host_options(tensorflow: &Option<PathBuf>, timeout: Option<Duration>) -> Result<PluginOptions, Failure> {
    let own = std::env::current_exe()
        .map_err(|error| Failure::Input(format!("cannot find this executable, which hosts plugins: {error}")))?;
    let mut options = PluginOptions::new(own);
    options.tensorflow.clone_from(tensorflow);
    options.timeout = timeout.unwrap_or(options.timeout);
    Ok(options)
}

/// Takes `NAME=` off a path, unless a file really is called that.
pub fn split_name(argument: &OsStr) -> (Option<&str>, &Path) {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((name, path)) if is_name(name) && !Path::new(argument).exists() => (Some(name), path.as_ref()),
        _ => (None, argument.as_ref()),
    }
}

pub fn require_one(name: Option<&str>, plugins: &[Plugin]) -> Result<(), Failure> {
    match (name, plugins.len()) {
        (Some(name), count @ 2..) => {
            Err(Failure::Input(format!("{name}= names one library, but the folder has {count}; give each on its own")))
        }
        _ => Ok(()),
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("give a number of seconds above 0")
}
