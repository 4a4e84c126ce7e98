//! Discards a run's result if a model's files change during the run.

use std::{
    panic::{self, AssertUnwindSafe},
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use grapline_support::{FileError, Stamps, check_pages};

use crate::{Model, ReadOptions, files_of_checkpoint};

/// Watches the files of the models that are read through it.
#[derive(Default)]
pub struct InputWatch(Mutex<Vec<Stamps>>);

impl InputWatch {
    /// If `work` fails or panics and an input has changed, that change is the error.
    pub fn during<T, E: From<FileError>>(work: impl FnOnce(&Self) -> Result<T, E>) -> Result<T, E> {
        let watch = Self::default();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&watch)));
        if !matches!(outcome, Ok(Ok(_))) {
            watch.check_unchanged()?;
        }
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }

    /// `checkpoint` replaces the model's own.
    pub fn read(&self, path: &Path, options: &ReadOptions, checkpoint: Option<&Path>) -> Result<Model, FileError> {
        self.stamps().extend(checkpoint.map(|checkpoint| Stamps::of(&files_of_checkpoint(checkpoint))));
        Model::read(&path.into(), options).inspect(|model| self.stamps().push(model.source.stamps.clone()))
    }

    /// Call it after the work, and before reporting any result.
    pub fn check_unchanged(&self) -> Result<(), FileError> {
        self.stamps().iter().try_for_each(Stamps::check).and_then(|()| check_pages())
    }

    fn stamps(&self) -> MutexGuard<'_, Vec<Stamps>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
