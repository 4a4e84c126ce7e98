//! A private temporary folder that does not outlast a killed run for long.

use std::{
    env,
    fs::{self, File},
    io,
    path::Path,
    time::Duration,
};

use tempfile::TempDir;

use crate::{FileError, os, paths};

const PREFIX: &str = "grapline-scratch-";
/// A younger folder may be about to be locked.
const SETTLED: Duration = Duration::from_secs(60);

/// It is removed when it is dropped, or else by the next run that makes one.
#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> Result<Self, FileError> {
        let make = || -> io::Result<Self> {
            let folder = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
            let lock = os::open_folder(folder.path())?;
            os::apply_mask(&lock, 0o077);
            // Where a folder cannot be locked, none is taken for abandoned either.
            _ = lock.try_lock();
            Ok(Self { folder, _lock: lock })
        };
        paths::entries(&env::temp_dir()).iter().for_each(|path| _ = remove_if_abandoned(path));
        make().map_err(|error| FileError::new(format!("cannot make a temporary folder: {error}; set TMPDIR")))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn remove_if_abandoned(path: &Path) -> Option<()> {
    path.file_name()?.to_str()?.strip_prefix(PREFIX)?;
    let age = path.symlink_metadata().ok().filter(fs::Metadata::is_dir)?.modified().ok()?.elapsed().ok()?;
    let folder = os::open_folder(path).ok().filter(|_| age > SETTLED)?;
    folder.try_lock().ok()?;
    fs::remove_dir_all(path).ok()
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_a_folder_that_no_run_holds_is_removed() {
        let (held, abandoned) = (Scratch::new().unwrap(), tempfile::Builder::new().prefix(PREFIX).tempdir().unwrap());
        for path in [held.path(), abandoned.path()] {
            File::open(path).unwrap().set_modified(SystemTime::now() - 2 * SETTLED).unwrap();
        }
        Scratch::new().unwrap();
        assert!(held.path().exists() && !abandoned.path().exists());
    }
}
