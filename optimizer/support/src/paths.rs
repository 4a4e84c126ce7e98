//! Path helpers.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use grapline_proto::did_you_mean;

/// Adds a "did you mean" hint to a file-not-found error.
pub(crate) fn with_suggestion(path: &Path, error: io::Error) -> io::Error {
    if error.kind() != io::ErrorKind::NotFound {
        return error;
    }
    let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let siblings = entries(folder_of(path));
    let hint = did_you_mean(&name_of(path), siblings.iter().filter(|other| other.exists()).map(|other| name_of(other)));
    io::Error::other(format!("no such file{hint}"))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries
}
