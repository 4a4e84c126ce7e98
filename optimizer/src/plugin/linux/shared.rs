//! Bytes that two processes can read and neither can change.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use bytes::Bytes;
use memmap2::{Advice, MmapMut, MmapOptions};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, fcntl_get_seals, memfd_create};

const SEALS: SealFlags = SealFlags::WRITE.union(SealFlags::SHRINK).union(SealFlags::GROW);

/// A sealed file in memory, which vanishes with the last process that holds it.
pub struct Shared(File);

impl Shared {
    pub fn new(pieces: &[impl AsRef<[u8]>]) -> io::Result<Self> {
        let file = File::from(memfd_create("grapline", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
        let mut out = BufWriter::with_capacity(64 << 10, file);
        pieces.iter().try_for_each(|piece| out.write_all(piece.as_ref()))?;
        let file = out.into_inner()?;
        fcntl_add_seals(&file, SEALS)?;
        Ok(Self(file))
    }

    pub(super) fn received(descriptor: OwnedFd) -> io::Result<Self> {
        match fcntl_get_seals(&descriptor)?.contains(SEALS) {
            true => Ok(Self(descriptor.into())),
            false => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    pub fn bytes(&self) -> io::Result<Bytes> {
        self.private_copy().map(Bytes::from_owner)
    }

    /// A page is copied only once it is written to.
    #[allow(unsafe_code)]
    pub fn private_copy(&self) -> io::Result<MmapMut> {
        // SAFETY: the seals let nobody write to the file or change its size.
        let map = unsafe { MmapOptions::new().map_copy(&self.0)? };
        // Quicker than a fault for every few pages. An old kernel refuses, which does no harm.
        let _ = map.advise(Advice::PopulateRead);
        Ok(map)
    }
}

impl AsFd for Shared {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
