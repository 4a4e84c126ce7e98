//! Copies a checkpoint's shards in the background, while the passes run.
//!
//! The copies are unnamed files, so a run that fails or is killed leaves nothing behind.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use grapline_support::{os, paths::entries};

/// Each shard holds two files open.
const MAX_SHARDS: usize = 16;
/// How much is copied between checks that the copy is still wanted. A smaller file is not worth a thread.
const CHUNK: u64 = 1 << 20;

/// The copying stops when this is dropped.
#[derive(Debug)]
pub(crate) struct EarlyCopy {
    is_stopped: AtomicBool,
    shards: Mutex<Vec<Shard>>,
}

/// Both files are positioned at the end of what has been copied.
#[derive(Debug)]
struct Shard {
    path: PathBuf,
    source: File,
    copy: File,
}

impl EarlyCopy {
    /// `None` if there is nothing large in `variables`, or no way to copy it into `folder` in the background.
    pub fn start(variables: &Path, folder: &Path) -> Option<Arc<Self>> {
        let is_large = |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() > CHUNK);
        let open = |path| Some(Shard { source: File::open(&path).ok()?, copy: os::unnamed_file(folder)?, path });
        let files = entries(&fs::canonicalize(variables).ok()?).into_iter().filter(is_large);
        let shards = Vec::from_iter(files.take(MAX_SHARDS).filter_map(open));
        if shards.is_empty() {
            return None;
        }
        let early = Arc::new(Self { is_stopped: AtomicBool::new(false), shards: Mutex::new(shards) });
        let weak = Arc::downgrade(&early);
        thread::Builder::new().spawn(move || Self::copy_all(&weak)).ok().map(|_| early)
    }

    fn copy_all(early: &Weak<Self>) {
        let mut index = 0;
        while let Some(early) = early.upgrade().filter(|it| !it.is_stopped.load(Ordering::Relaxed)) {
            let Ok(mut shards) = early.shards.lock() else { return };
            let Some(shard) = shards.get_mut(index) else { return };
            match io::copy(&mut (&shard.source).take(CHUNK), &mut shard.copy) {
                Ok(CHUNK) => {}
                Ok(_) => index += 1,
                // The ordinary copy starts over, and reports the error.
                Err(_) => return shards.clear(),
            }
        }
    }

    /// Stops the copying, and links the copy of `source` at `target`. Returns both files, for the caller to finish it.
    pub fn link(&self, source: &Path, target: &Path) -> Option<(File, File)> {
        self.is_stopped.store(true, Ordering::Relaxed);
        let mut shards = self.shards.lock().ok()?;
        let index = shards.iter().position(|shard| shard.path == source)?;
        let Shard { source, copy, .. } = shards.remove(index);
        os::link_unnamed(&copy, target).ok().map(|()| (source, copy))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_copy_can_be_finished_from_wherever_it_was_stopped() {
        let folder = tempfile::tempdir().unwrap();
        let (shard, target) = (folder.path().canonicalize().unwrap().join("shard"), folder.path().join("copy"));
        let weights = Vec::from_iter((0..5 * CHUNK + 7).map(|index| (index % 251) as u8));
        fs::write(&shard, &weights).unwrap();
        for delay in [0, 1, 50] {
            let Some(early) = EarlyCopy::start(folder.path(), folder.path()) else {
                return assert!(os::unnamed_file(folder.path()).is_none());
            };
            thread::sleep(std::time::Duration::from_millis(delay));
            assert_eq!(entries(folder.path()).len(), 1);
            let (mut source, mut copy) = early.link(&shard, &target).unwrap();
            io::copy(&mut source, &mut copy).unwrap();
            assert!(fs::read(&target).unwrap() == weights);
            fs::remove_file(&target).unwrap();
        }
    }
}
