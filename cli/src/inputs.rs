//! Reads models, and sees to it that no result counts if their files change during the run.

use std::{
    panic::{self, AssertUnwindSafe},
    path::Path,
    sync::{Mutex, PoisonError},
};

use grapline_model::files_of_checkpoint;
use grapline_optimizer::{FileError, Model, ReadOptions};
use grapline_support::{Stamps, check_pages, os};

use crate::failure::Failure;

static WATCHED: Mutex<Vec<Stamps>> = Mutex::new(Vec::new());

/// A file that changes under its map can cause a SIGBUS or a panic. Neither is the program's fault.
pub fn prepare() {
    os::survive_truncation();
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| check_unchanged().into_iter().for_each(|()| print(panic))));
}

/// `checkpoint` stands in for the model's own.
pub fn read(path: &Path, options: &ReadOptions, checkpoint: Option<&Path>) -> Result<Model, FileError> {
    let weights = checkpoint.map(|checkpoint| Stamps::of(&files_of_checkpoint(checkpoint)));
    let model = Model::read(&path.into(), options)?;
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner).extend([model.stamps().clone()].into_iter().chain(weights));
    Ok(model)
}

/// Comes between the work and any word of its result.
pub fn check_unchanged() -> Result<(), FileError> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner).iter().try_for_each(Stamps::check)?;
    check_pages()
}

/// If `work` fails and an input has changed, that is the failure.
pub fn blame_changes(work: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    if !matches!(outcome, Ok(Ok(()))) {
        check_unchanged()?;
    }
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
}
