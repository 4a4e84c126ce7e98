//! SHA-256, as `sha256sum` prints it.

use std::{fs::File, io, path::Path};

use sha2::{Digest as _, Sha256};

/// Hashes what is written to it.
#[derive(Default)]
pub struct Digest(Sha256);

impl Digest {
    pub(crate) fn of(bytes: &[u8]) -> String {
        Self(Sha256::new_with_prefix(bytes)).finish()
    }

    /// Also returns the file's size.
    pub(crate) fn of_file(path: &Path) -> io::Result<(String, u64)> {
        let mut digest = Self::default();
        let size = io::copy(&mut io::BufReader::with_capacity(1 << 20, File::open(path)?), &mut digest)?;
        Ok((digest.finish(), size))
    }

    pub(crate) fn finish(self) -> String {
        self.0.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl io::Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
