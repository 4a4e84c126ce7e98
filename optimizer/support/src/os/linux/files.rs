//! Atomic file operations, and file identity.

use std::{
    fs::{File, Metadata},
    io,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
};

use rustix::fs::{AtFlags, CWD, FallocateFlags, Mode, OFlags, RenameFlags, StatxAttributes, StatxFlags};

/// An `O_TMPFILE` file in `folder`, which is deleted on close unless it is linked. Not every file system supports it.
pub fn unnamed_file(folder: &Path) -> Option<File> {
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
    descriptor_path(&file).exists().then_some(file)
}

pub fn link_unnamed(unnamed: &File, name: &Path) -> io::Result<()> {
    Ok(rustix::fs::linkat(CWD, descriptor_path(unnamed), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Swaps two names in one step, where the file system can.
pub fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}

/// Preallocates, which saves per-page bookkeeping. Errors are ignored: the write itself reports any real problem.
pub fn reserve_space(file: &File, size: u64) {
    let _ = rustix::fs::fallocate(file, FallocateFlags::empty(), 0, size);
}

pub fn open_folder(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// A mount point cannot be renamed. A link to one can.
pub fn is_mount_point(path: &Path) -> bool {
    match rustix::fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty()) {
        Ok(it) if it.stx_attributes_mask.contains(StatxAttributes::MOUNT_ROOT) => {
            it.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
        }
        // Before Linux 5.8, only a folder on another file system can be detected.
        _ => match (path.symlink_metadata(), path.join("..").metadata()) {
            (Ok(own), Ok(parent)) => own.is_dir() && own.dev() != parent.dev(),
            _ => false,
        },
    }
}

/// The same for all hard links to a file.
pub fn identity(file: &Metadata) -> Option<(u64, u64)> {
    Some((file.dev(), file.ino()))
}

/// Uses ctime to catch a writer that restores the mtime, as `cp -p` may. A new link, mode or owner does not count.
pub fn was_touched(before: &Metadata, after: &Metadata) -> bool {
    let times = |it: &Metadata| (it.ctime(), it.ctime_nsec());
    let rest = |it: &Metadata| (it.nlink(), it.mode(), it.uid(), it.gid());
    times(before) != times(after) && rest(before) == rest(after)
}
