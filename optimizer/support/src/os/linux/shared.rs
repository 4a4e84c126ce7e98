//! Bytes that two processes can read and neither can change.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::fd::{AsFd, BorrowedFd},
};

use bytes::Bytes;
use memmap2::{Advice, MmapMut, MmapOptions};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, fcntl_get_seals, memfd_create};

const SEALS: SealFlags = SealFlags::WRITE.union(SealFlags::SHRINK).union(SealFlags::GROW);

/// A file attached to a message. An in-memory one is sealed, and is freed when the last process closes it.
pub struct Shared(pub(super) File);

impl Shared {
    pub fn new(pieces: &[impl AsRef<[u8]>]) -> io::Result<Self> {
        Self::filled(|out| pieces.iter().try_for_each(|piece| out.write_all(piece.as_ref())))
    }

    pub(super) fn filled(fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> io::Result<Self> {
        let file = File::from(memfd_create("grapline", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
        let mut out = BufWriter::with_capacity(64 << 10, file);
        fill(&mut out)?;
        let file = out.into_inner()?;
        fcntl_add_seals(&file, SEALS)?;
        Ok(Self(file))
    }

    pub fn bytes(&self) -> io::Result<Bytes> {
        self.map().map(populated).map(Bytes::from_owner)
    }

    #[allow(unsafe_code)]
    pub(super) fn map(&self) -> io::Result<MmapMut> {
        if !fcntl_get_seals(&self.0)?.contains(SEALS) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        // SAFETY: the seals let nobody write to the file or change its size.
        unsafe { MmapOptions::new().map_copy(&self.0) }
    }
}

/// Prefaults the map, which is faster than faulting it in page by page. Old kernels reject this, harmlessly.
pub(super) fn populated(map: MmapMut) -> MmapMut {
    let _ = map.advise(Advice::PopulateRead);
    map
}

impl AsFd for Shared {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
