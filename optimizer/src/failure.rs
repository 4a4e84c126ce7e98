//! How a job fails, and the exit code that says so.

use crate::{
    ConfigError, FileError, FreezeError, InterfaceError, Outcome, PipelineError, PluginError, RunError, SurgeryError,
    Verification,
};

/// Why a [`Job`](crate::Job) failed. The message names the cause and, where there is one, the fix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// A check or a verification failed, the target does not support the model, or a warning was denied.
    #[error("{0}")]
    Finding(String),
    /// Bad options, config or input, or an I/O error.
    #[error("{0}")]
    Input(String),
    /// A pass or a plugin failed.
    #[error("{0}")]
    Pass(String),
    /// A model could not be run, so nothing is known of its results.
    #[error("{0}")]
    Unrunnable(String),
}

impl Failure {
    /// The exit code of the `grapline` command for this failure.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Finding(_) => 1,
            Self::Input(_) => 2,
            Self::Pass(_) => 3,
            Self::Unrunnable(_) => 4,
        }
    }

    #[doc(hidden)]
    pub fn map_message(mut self, edit: impl FnOnce(&str) -> String) -> Self {
        let (Self::Finding(message) | Self::Input(message) | Self::Pass(message) | Self::Unrunnable(message)) =
            &mut self;
        *message = edit(message);
        self
    }

    /// `None` if the verification passed. `ending` is appended to the message.
    #[doc(hidden)]
    pub fn of_verification(verification: &Verification, ending: &str) -> Option<Self> {
        let problem = verification.problem.as_deref().unwrap_or_default();
        match verification.outcome {
            Outcome::Passed => None,
            Outcome::Mismatch => Some(Self::Finding(format!("mismatch: {problem}{ending}"))),
            _ => Some(Self::Unrunnable(format!("cannot verify: {problem}{ending}"))),
        }
    }
}

macro_rules! input_failures {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::Input(error.to_string())
            }
        }
    )*};
}

input_failures!(ConfigError, FileError, FreezeError, InterfaceError, SurgeryError);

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

impl From<PipelineError> for Failure {
    fn from(error: PipelineError) -> Self {
        let fix = match &error {
            PipelineError::Pass { pass, .. } | PipelineError::Plugin { pass, .. } => {
                &format!("Disable it with --skip {pass}, or continue without it with --keep-going")
            }
            PipelineError::Timeout { .. } => "Raise the timeout, or write the partly optimized model with --keep-going",
            PipelineError::Damaged { .. } => {
                "`grapline check` lists its errors; --keep-going skips the passes that fail on them"
            }
            _ => "--keep-going finds that pass and undoes it",
        };
        let message = format!("{error}. No model was written. {fix}");
        if matches!(error, PipelineError::Damaged { .. }) { Self::Input(message) } else { Self::Pass(message) }
    }
}
