//! An input file that is mapped into memory.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    sync::{Arc, Mutex, PoisonError},
};

use bytes::Bytes;
use memmap2::Mmap;

#[derive(Debug, Clone)]
pub(super) struct MappedFile {
    bytes: Bytes,
    /// Locked because clones share its position.
    file: Arc<Mutex<File>>,
}

impl MappedFile {
    /// Gives the file back if it has to be read instead, as a pipe does.
    #[allow(unsafe_code)]
    pub fn new(file: File) -> Result<Self, File> {
        if !file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0) {
            return Err(file);
        }
        // SAFETY: the bytes stay as they are unless another process writes to the file meanwhile, which the manual
        // rules out. Our own output replaces a file by renaming, and never writes into it.
        match unsafe { Mmap::map(&file) } {
            Ok(map) => Ok(Self { bytes: Bytes::from_owner(map), file: Arc::new(Mutex::new(file)) }),
            Err(_) => Err(file),
        }
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn file(&self) -> io::Result<File> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner).try_clone()
    }

    /// Where `piece` lies in the file, if it is a part of the map.
    pub fn offset_of(&self, piece: &[u8]) -> Option<usize> {
        self.bytes.element_offset(piece.first()?)
    }

    /// Copies from file to file, which the kernel does without bringing the bytes into this process.
    pub fn copy(&self, offset: usize, length: usize, out: &mut File) -> io::Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset as u64))?;
        match io::copy(&mut (&*file).take(length as u64), out)? {
            copied if copied == length as u64 => Ok(()),
            _ => Err(io::Error::other("the input was cut short while it was in use")),
        }
    }
}
