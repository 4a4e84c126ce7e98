//! The fallback for systems other than Linux.

use std::{
    ffi::OsStr,
    fs::{File, Metadata},
    io,
    path::Path,
    time::Duration,
};

use bytes::Bytes;
use grapline_proto::Rope;

use super::Splice;

const WHY: &str = "plugins run on Linux only";

pub enum Shared {}

impl Shared {
    pub fn new(_: &[impl AsRef<[u8]>]) -> io::Result<Self> {
        Err(io::Error::other(WHY))
    }
}

pub fn splice(_: impl Iterator<Item = Rope>, _: Option<(File, &[u8])>) -> io::Result<(Vec<Shared>, Vec<Splice>)> {
    Err(io::Error::other(WHY))
}

pub enum Process {}

impl Process {
    pub fn start(_: &Path, _: &[&OsStr]) -> io::Result<Self> {
        Err(io::Error::other(WHY))
    }

    pub fn send<T>(&mut self, _: &T, _: &[Shared]) -> Result<(), String> {
        match *self {}
    }

    pub fn receive<T>(&mut self, _: Duration) -> Result<(T, Bytes), String> {
        match *self {}
    }
}

pub fn may_export(_: &Path, _: &[&str]) -> bool {
    true
}

pub fn unnamed_file(_: &Path) -> Option<File> {
    None
}

pub fn link_unnamed(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn reserve_space(_: &File, _: u64) {}

pub fn open_folder(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    // Windows opens a folder only with FILE_FLAG_BACKUP_SEMANTICS.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::custom_flags(&mut options, 0x0200_0000);
    options.read(true).open(path)
}

pub fn is_mount_point(_: &Path) -> bool {
    false
}

#[cfg(unix)]
pub fn identity(file: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((file.dev(), file.ino()))
}

#[cfg(not(unix))]
pub fn identity(_: &Metadata) -> Option<(u64, u64)> {
    None
}

pub fn was_touched(_: &Metadata, _: &Metadata) -> bool {
    false
}

pub fn mask_of(_: &Metadata) -> u32 {
    0
}

pub fn create_masked(path: &Path, _: u32) -> io::Result<File> {
    File::create_new(path)
}

pub fn apply_mask(_: &File, _: u32) {}

pub fn copy_mode(source: &Metadata, copy: &File) {
    let _ = copy.set_permissions(source.permissions());
}

pub fn copy_owner(_: &Metadata, _: &File) -> bool {
    false
}

pub fn copy_access(earlier: &Path, file: &File) -> io::Result<()> {
    earlier.metadata().map(|metadata| copy_mode(&metadata, file))
}

pub fn can_keep_owner(_: &Metadata) -> bool {
    true
}

pub fn check_writable(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn survive_truncation() {}

pub fn has_lost_pages() -> bool {
    false
}

pub fn memory_cap() -> Option<usize> {
    None
}

pub fn available_memory() -> Option<usize> {
    None
}

pub struct HeldSignals(());

impl HeldSignals {
    pub fn begin() -> Self {
        Self(())
    }

    pub fn check(&self) -> io::Result<()> {
        Ok(())
    }
}
