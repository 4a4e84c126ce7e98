//! SHA-256, as `sha256sum` prints it.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use grapline_model::{FolderFile, files::files_of_model, folder_of_model};
use sha2::{Digest as _, Sha256};

/// Hashes what is written to it.
#[derive(Default)]
pub struct Digest(Sha256);

impl Digest {
    pub fn of(bytes: &[u8]) -> String {
        Self(Sha256::new_with_prefix(bytes)).finish()
    }

    /// That of what `sha256sum` prints for these names and hashes.
    fn of_listing(files: &BTreeMap<String, String>) -> String {
        Self::of(files.iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect::<String>().as_bytes())
    }

    pub(crate) fn finish(self) -> String {
        self.0.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Hashes files, each once.
#[derive(Default)]
pub struct FileHashes(HashMap<PathBuf, (String, u64)>);

impl FileHashes {
    /// Also returns the file's size.
    pub fn of_file(&mut self, path: &Path) -> io::Result<(String, u64)> {
        if !self.0.contains_key(path) {
            let mut digest = Digest::default();
            let size = io::copy(&mut io::BufReader::with_capacity(1 << 20, File::open(path)?), &mut digest)?;
            self.0.insert(path.to_owned(), (digest.finish(), size));
        }
        Ok(self.0[path].clone())
    }

    /// Covers a SavedModel's whole folder, and the checkpoint that a `.meta` file is named after.
    pub fn of_model(&mut self, path: &Path) -> io::Result<(String, u64)> {
        match (folder_of_model(path), &files_of_model(path)[..]) {
            (None, [only]) => self.of_file(only),
            (folder, files) => self.of_files(folder.or(path.parent()).unwrap_or(path), files),
        }
    }

    /// Covers their names within the `folder` too.
    pub fn of_files(&mut self, folder: &Path, files: &[PathBuf]) -> io::Result<(String, u64)> {
        let (mut listing, mut bytes) = (BTreeMap::new(), 0);
        for file in files {
            let (hash, size) = self.of_file(file)?;
            listing.insert(file.strip_prefix(folder).unwrap_or(file).display().to_string(), hash);
            bytes += size;
        }
        Ok((Digest::of_listing(&listing), bytes))
    }

    /// What [`Self::of_model`] will give once the folder is written. `graphs` has that file's name and hash.
    pub(crate) fn of_unwritten(
        &mut self,
        graphs: (&str, String),
        others: Vec<(PathBuf, FolderFile)>,
    ) -> io::Result<String> {
        let mut listing = BTreeMap::from([(graphs.0.to_owned(), graphs.1)]);
        for (name, file) in others {
            let hash = match file {
                FolderFile::CopyOf(path) => self.of_file(&path)?.0,
                FolderFile::New(bytes) => {
                    let mut digest = Digest::default();
                    bytes.into_lazy_pieces().into_iter().try_for_each(|piece| digest.write_all(&piece.into_bytes()))?;
                    digest.finish()
                }
            };
            listing.insert(name.display().to_string(), hash);
        }
        Ok(Digest::of_listing(&listing))
    }
}
