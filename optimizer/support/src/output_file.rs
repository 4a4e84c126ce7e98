//! Writes a file atomically: it is either complete or unchanged.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{
    os::{self, HeldSignals},
    paths::folder_of,
};

const TEMPORARY_PREFIX: &str = ".grapline-";
const TEMPORARY_SUFFIX: &str = ".tmp";

/// What a path leads to, once its symbolic links are followed.
pub enum OutputFile {
    /// An ordinary file, or nothing yet.
    File(PathBuf),
    /// A device, a pipe or an open descriptor, which renaming would replace instead of writing to.
    Stream(PathBuf),
}

impl OutputFile {
    pub fn of(path: &Path) -> io::Result<Self> {
        const MAX_LINKS: usize = 40;
        let mut path = path.to_owned();
        // Follow links manually, since the last one may point to a file that does not exist yet.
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

    /// The canonical path, even if the file does not exist yet.
    pub fn real_path(path: &Path) -> PathBuf {
        let path = match Self::of(path) {
            Ok(Self::File(path)) => path,
            _ => path.to_owned(),
        };
        let path = std::path::absolute(&path).unwrap_or(path);
        let through = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
        path.ancestors().find_map(through).unwrap_or(path).components().collect()
    }

    /// Checks early that the file can be created. A pipe is not opened, since its reader would then see end-of-file.
    pub fn check(&self) -> io::Result<()> {
        match self {
            Self::File(path) if os::is_mount_point(path) => {
                Err(io::Error::other("it is a mount point, which cannot be replaced whole; mount its folder instead"))
            }
            Self::File(path) if os::unnamed_file(folder_of(path)).is_some() => Ok(()),
            Self::File(path) => {
                let _held = HeldSignals::begin();
                temporary_beside(path, |name| File::create_new(name)).map(drop)
            }
            Self::Stream(_) => Ok(()),
        }
    }

    pub fn write<T>(&self, fill: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        match self {
            Self::Stream(path) => fill(&mut File::options().append(true).open(path)?),
            Self::File(path) => replace(path, &Access::at(path, 0), fill),
        }
    }
}

/// The owner and permissions of an output file.
pub struct Access {
    /// The file whose owner and mode it takes over. Without one, it is made like any new file.
    pub earlier: Option<PathBuf>,
    /// The permissions that it may not have.
    pub mask: u32,
}

impl Access {
    /// Keeps the access of the existing file at `path`. If there is none, `mask` is added to the umask.
    pub fn at(path: &Path, mask: u32) -> Self {
        match path.exists() {
            true => Self { earlier: Some(path.to_owned()), mask: 0 },
            false => Self { earlier: None, mask },
        }
    }
}

/// Waits for the disk only if a file is replaced: a power cut could otherwise lose both the old and the new one.
pub fn replace<T>(path: &Path, access: &Access, fill: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
    let result = replace_by(os::unnamed_file(folder_of(path)), path, access, fill)?;
    if access.earlier.is_some() {
        sync_folder(folder_of(path));
    }
    Ok(result)
}

fn replace_by<T>(
    unnamed: Option<File>,
    path: &Path,
    access: &Access,
    fill: impl FnOnce(&mut File) -> io::Result<T>,
) -> io::Result<T> {
    let fill = |file: &mut File| {
        access.earlier.iter().try_for_each(|earlier| os::copy_access(earlier, file))?;
        os::apply_mask(file, access.mask);
        let result = fill(file)?;
        access.earlier.iter().try_for_each(|_| sync(file)).map(|()| result)
    };
    let Some(mut file) = unnamed else {
        let held = HeldSignals::begin();
        // Create it private: anyone who opened it before its mode is set could read everything written later.
        let mask = if access.earlier.is_some() { 0o077 } else { access.mask };
        let mut temporary = temporary_beside(path, |name| os::create_masked(name, mask))?;
        let result = fill(temporary.as_file_mut())?;
        held.check()?;
        temporary.persist(path).map_err(|failure| failure.error)?;
        return Ok(result);
    };
    let result = fill(&mut file)?;
    // Linking cannot replace an existing file, so link to a temporary name and rename that.
    if os::link_unnamed(&file, path).is_err() {
        let _held = HeldSignals::begin();
        temporary_beside(path, |name| os::link_unnamed(&file, name))?.persist(path).map_err(|failure| failure.error)?;
    }
    Ok(result)
}

/// Waits until a file or a folder is on the disk, where the file system can tell.
pub fn sync(file: &File) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match file.sync_all() {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        outcome => outcome,
    }
}

/// Makes a rename durable. Errors are ignored, since the rename has already happened.
pub fn sync_folder(folder: &Path) {
    let _ = os::open_folder(folder).and_then(|folder| sync(&folder));
}

/// Removed when it is dropped.
fn temporary_beside<F>(path: &Path, make: impl FnMut(&Path) -> io::Result<F>) -> io::Result<NamedTempFile<F>> {
    let folder = folder_of(path);
    temporary_names().make_in(folder, make).map_err(|error| unwritable(folder, &error))
}

pub fn temporary_names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX);
    builder
}

pub fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX)
}

pub fn unwritable(folder: &Path, error: &io::Error) -> io::Error {
    io::Error::other(match error.kind() {
        io::ErrorKind::NotFound => format!("the folder {} does not exist; create it first", folder.display()),
        _ => {
            // The temporary name is of no use to anyone.
            let cause = error.to_string();
            format!(
                "cannot create a file in {}: {}",
                folder.display(),
                cause.split(" at path ").next().unwrap_or(&cause)
            )
        }
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_is_replaced_whole_where_there_are_no_unnamed_ones() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        replace_by(None, &path, &Access::at(&path, 0), |file| file.write_all(b"first")).unwrap();
        replace_by(None, &path, &Access::at(&path, 0), |file| {
            file.write_all(b"half").and(Err::<(), _>(io::Error::other("no")))
        })
        .unwrap_err();
        assert_eq!(fs::read(&path).unwrap(), b"first");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
