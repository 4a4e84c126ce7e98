//! The flags that say how a model is run, for every command that runs one.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use grapline_optimizer::{Failure, Interface, RunOptions};

use crate::{
    flags::plugins::{host_options, seconds, split_name},
    ui::terminal,
};

#[derive(clap::Args)]
pub struct Feeding {
    /// A .npz with an array for each input, or a .npy for one input. May be repeated [default: random values]
    #[arg(long, value_name = "FILE|NAME=FILE")]
    inputs: Vec<OsString>,
    /// The seed of the random inputs [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// An op to run once first [default: the model's init op, or those that look like one]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub init: Vec<String>,
}

impl Feeding {
    pub fn inputs(&self) -> Vec<(Option<String>, PathBuf)> {
        self.inputs.iter().map(split_input).collect()
    }

    pub fn options(&self, interface: Interface, checkpoint: Option<&PathBuf>) -> RunOptions {
        let mut options = RunOptions::default();
        options.inputs = self.inputs();
        (options.interface, options.checkpoint) = (interface, checkpoint.cloned());
        (options.seed, options.initializers) = (self.seed.unwrap_or(0), self.init.clone());
        options
    }
}

/// Splits `NAME=PATH`, unless the whole argument names an existing file.
fn split_input(argument: &OsString) -> (Option<String>, PathBuf) {
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((name, path)) if !PathBuf::from(argument).exists() => (Some(name.to_owned()), path.into()),
        _ => (None, argument.into()),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Running in TensorFlow")]
pub struct EngineChoice {
    /// Run in this TensorFlow instead of the built-in engine: its package folder, or any that holds its libraries
    #[arg(long, value_name = "DIR")]
    tensorflow: Option<PathBuf>,
    /// A library, or a folder of plugins, with kernels for that TensorFlow. May be repeated
    #[arg(long, value_name = "LIBRARY")]
    plugin: Vec<OsString>,
    /// The time limit for loading that TensorFlow, and for each run [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    plugin_timeout: Option<Duration>,
}

impl EngineChoice {
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.plugin.iter().map(|argument| split_name(argument).1.to_owned())
    }

    pub fn configure(&self, options: &mut RunOptions) -> Result<(), Failure> {
        for (flag, is_given) in
            [("--plugin", !self.plugin.is_empty()), ("--plugin-timeout", self.plugin_timeout.is_some())]
        {
            if is_given && self.tensorflow.is_none() {
                terminal::warning(&format!("{flag} is ignored without --tensorflow"));
            }
        }
        if self.tensorflow.is_some() {
            options.hosting = Some(host_options(&self.tensorflow, self.plugin_timeout)?);
            options.plugins = self.files().collect();
        }
        Ok(())
    }
}
