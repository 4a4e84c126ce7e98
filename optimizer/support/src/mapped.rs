//! An input file that is mapped into memory.

use std::{fs::File, io, sync::Arc};

use bytes::Bytes;
use memmap2::Mmap;
use positioned_io::ReadAt;

use crate::stamps::Stamp;

#[derive(Debug, Clone)]
pub struct MappedFile {
    bytes: Bytes,
    file: Arc<File>,
    stamp: Option<Stamp>,
}

impl MappedFile {
    /// Returns the file if it has to be read instead, as a pipe does.
    #[allow(unsafe_code)]
    pub fn new(file: File, stamp: Option<Stamp>) -> Result<Self, File> {
        if !file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0) {
            return Err(file);
        }
        // SAFETY: the bytes stay as they are unless another process writes to the file meanwhile. No map can rule that
        // out, so the stamp is checked before a result counts. Our own output replaces a file by renaming.
        match unsafe { Mmap::map(&file) } {
            Ok(map) => Ok(Self { bytes: Bytes::from_owner(map), file: Arc::new(file), stamp }),
            Err(_) => Err(file),
        }
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn stamp(&self) -> Option<&Stamp> {
        self.stamp.as_ref()
    }

    pub fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// Where `piece` lies in the file, if it is a part of the map.
    pub fn offset_of(&self, piece: &[u8]) -> Option<usize> {
        self.bytes.element_offset(piece.first()?)
    }

    /// Reads from the file rather than the map, whose pages would stay resident once touched.
    pub fn read(&self, offset: usize, part: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(offset as u64, part).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the input was truncated while it was in use"),
            _ => error,
        })
    }
}
