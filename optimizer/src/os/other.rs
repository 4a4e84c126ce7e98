//! Stands in for `linux` on other systems.

use std::{ffi::OsStr, fs::File, io, path::Path, time::Duration};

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

pub fn give_name(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn reserve_space(_: &File, _: u64) {}

pub fn memory_cap() -> Option<usize> {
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
