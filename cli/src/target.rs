//! `--target`, for every command that takes it.

use std::path::PathBuf;

use grapline_optimizer::{FileError, Model, Target};
use grapline_support::human;

use crate::{failure::Failure, terminal};

#[derive(clap::Args)]
pub struct TargetOption {
    /// The program that is to load the model: tf2, tf1.15, opencv, or a YAML file that lists the ops it accepts
    #[arg(long, value_name = "NAME|FILE")]
    pub target: Option<PathBuf>,
}

impl TargetOption {
    pub fn load(&self) -> Result<Option<Target>, FileError> {
        self.target.as_ref().map(Target::load).transpose()
    }
}

/// Lists what the target does not accept in a model that has been optimized.
pub fn list_refusals(target: &Target, model: &Model) -> Result<(), Failure> {
    refuse(target, model, "the model is optimized, but")
}

/// Like [`list_refusals`], before a model is written over its input.
pub fn keep_if_refused(target: &Target, model: &Model) -> Result<(), Failure> {
    refuse(target, model, "the model is not replaced, since")
}

fn refuse(target: &Target, model: &Model, outcome: &str) -> Result<(), Failure> {
    let refusals = target.refusals(model);
    if refusals.is_empty() {
        return Ok(());
    }
    let lines: String = refusals.iter().map(|it| format!("  {}\n", terminal::escape(&it.to_string()))).collect();
    terminal::to_stderr(&format!("\n{lines}"));
    let places = human::counted(refusals.len() as u64, "place");
    Err(Failure::Finding(format!(
        "{outcome} the target {target} does not accept it in the {places} above. --freeze, --bind, \
         --input with fixed sizes, or an earlier --fetch may remove them"
    )))
}
