//! Writes a file so that it is either whole or as it was before.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::diagnose::folder_of;

/// What a path leads to, once its symbolic links are followed.
pub enum Target {
    /// An ordinary file, or nothing yet.
    File(PathBuf),
    /// A device, a pipe or an open descriptor, which renaming would displace instead of writing to.
    Stream(PathBuf),
}

impl Target {
    pub fn of(path: &Path) -> io::Result<Self> {
        const MAX_LINKS: usize = 40;
        let mut path = path.to_owned();
        // By hand, since the last link may lead to a file that is yet to be made.
        for _ in 0..MAX_LINKS {
            let is_descriptor = path.starts_with("/dev/fd") || path.starts_with("/proc");
            let names_folder = path.to_string_lossy().ends_with(std::path::is_separator);
            match fs::symlink_metadata(&path) {
                metadata if names_folder || metadata.as_ref().is_ok_and(fs::Metadata::is_dir) => {
                    return Err(io::Error::other("it names a folder; give a file whose name ends in .pb or .pbtxt"));
                }
                Ok(metadata) if metadata.is_symlink() && !is_descriptor => {
                    path = folder_of(&path).join(fs::read_link(&path)?)
                }
                Ok(metadata) if !metadata.is_file() => return Ok(Self::Stream(path)),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => return Ok(Self::File(path)),
            }
        }
        Err(io::Error::other("its symbolic links form a loop"))
    }

    /// Finds out early whether a file can be made there. A pipe is not opened, since its reader would see it end.
    pub fn check(&self) -> io::Result<()> {
        match self {
            Self::File(path) => temporary_beside(path).map(drop),
            Self::Stream(_) => Ok(()),
        }
    }

    pub fn write<T>(&self, fill: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        match self {
            Self::Stream(path) => fill(&mut File::options().append(true).open(path)?),
            Self::File(path) => {
                let mut temporary = temporary_beside(path)?;
                if let Ok(earlier) = fs::metadata(path) {
                    // Some file systems have no permissions to set.
                    let _ = temporary.as_file().set_permissions(earlier.permissions());
                }
                let result = fill(temporary.as_file_mut())?;
                temporary.persist(path)?;
                Ok(result)
            }
        }
    }
}

/// Removed when it is dropped. It is made like any new file, so its permissions follow the umask.
fn temporary_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let folder = folder_of(path);
    let made =
        tempfile::Builder::new().prefix(".grapline-").suffix(".tmp").make_in(folder, |path| File::create_new(path));
    made.map_err(|error| unwritable(folder, &error))
}

pub(super) fn unwritable(folder: &Path, error: &io::Error) -> io::Error {
    io::Error::other(match error.kind() {
        io::ErrorKind::NotFound => format!("the folder {} does not exist; create it first", folder.display()),
        _ => format!("no file can be made in {}: {error}", folder.display()),
    })
}
