//! How a command fails, and the exit code that says so.

use std::process::ExitCode;

use grapline_optimizer::{ConfigError, FileError, PluginError, RunError};

use crate::terminal;

pub enum Failure {
    /// A check found something.
    Finding(String),
    /// The same, where the command's result has said all.
    Differs,
    /// Bad usage, config or input, or an I/O error.
    Input(String),
    /// A pass or a plugin failed.
    Pass(String),
    /// A model could not be run, so nothing is known of its results.
    Unrunnable(String),
}

impl Failure {
    /// Tells the user, and gives the code to exit with.
    pub fn report(self) -> ExitCode {
        let (code, message) = self.code_and_message();
        if !message.is_empty() {
            terminal::error(message);
        }
        ExitCode::from(code)
    }

    pub fn code_and_message(&self) -> (u8, &str) {
        match self {
            Self::Finding(message) => (1, message),
            Self::Differs => (1, ""),
            Self::Input(message) => (2, message),
            Self::Pass(message) => (3, message),
            Self::Unrunnable(message) => (4, message),
        }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<PluginError> for Failure {
    fn from(error: PluginError) -> Self {
        match error {
            PluginError::Failed { .. } => Self::Pass(error.to_string()),
            _ => Self::Input(error.to_string()),
        }
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Unrunnable(message) => Self::Unrunnable(message),
            _ => Self::Input(error.to_string()),
        }
    }
}
