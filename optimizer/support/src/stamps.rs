//! Notices that a file has changed since it was read.

use std::{
    fs::Metadata,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

use crate::{FileError, Location, os};

/// A snapshot of a file's metadata.
#[derive(Debug, Clone)]
pub struct Stamp {
    path: PathBuf,
    metadata: Metadata,
}

impl Stamp {
    /// `None` for a pipe or a device.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        Some(Self { path: std::path::absolute(path).ok()?, metadata })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn mask(&self) -> u32 {
        os::mask_of(&self.metadata)
    }

    /// Fails if the file was modified in place. Removing or replacing an open file does not affect its contents.
    pub fn check_contents(&self) -> Result<(), FileError> {
        let contents = |it: &Metadata| -> (u64, Option<SystemTime>) { (it.len(), it.modified().ok()) };
        let was_written =
            |now: &Metadata| contents(now) != contents(&self.metadata) || os::was_touched(&self.metadata, now);
        match self.path.metadata() {
            Ok(now) if os::identity(&now) == os::identity(&self.metadata) && was_written(&now) => Err(self.changed()),
            _ => Ok(()),
        }
    }

    fn check(&self, may_be_gone: bool) -> Result<(), FileError> {
        match self.path.metadata() {
            Ok(now) if os::identity(&now) == os::identity(&self.metadata) => self.check_contents(),
            Err(_) if may_be_gone => Ok(()),
            _ => Err(self.changed()),
        }
    }

    fn changed(&self) -> FileError {
        Location::Path(self.path.clone()).read_error("it changed during the run; try again once nothing writes to it")
    }
}

/// The stamps of a set of files, taken when they were read. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct Stamps(Arc<Mutex<Vec<Stamp>>>);

impl Stamps {
    pub fn of(paths: &[PathBuf]) -> Self {
        let stamps = Self::default();
        stamps.renew(paths);
        stamps
    }

    /// Fails if one of the files was written into or replaced.
    pub fn check(&self) -> Result<(), FileError> {
        self.check_each(true)
    }

    /// Like [`Self::check`], but also fails if a file was removed.
    pub fn check_all_there(&self) -> Result<(), FileError> {
        self.check_each(false)
    }

    pub fn renew(&self, paths: &[PathBuf]) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = paths.iter().filter_map(|it| Stamp::of(it)).collect();
    }

    fn check_each(&self, may_be_gone: bool) -> Result<(), FileError> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().try_for_each(|stamp| stamp.check(may_be_gone))
    }
}

/// Fails if a mapped file has lost pages, although no stamp may show it.
pub fn check_pages() -> Result<(), FileError> {
    match os::has_lost_pages() {
        true => Err(Location::from("an input").read_error("it was truncated during the run, or its disk failed")),
        false => Ok(()),
    }
}
