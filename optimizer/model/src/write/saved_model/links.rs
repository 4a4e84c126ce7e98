//! Finds symlinks in the input whose targets would be deleted when the output is replaced.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use grapline_support::paths::entries;

use crate::saved::folder::{FILES, FOLDERS, is_within};

/// Each path along a chain of symlinks. The chain is finite if the link resolves.
fn link_chain(link: &Path) -> impl Iterator<Item = PathBuf> {
    let next = |link: &Path| {
        let target = link.parent()?.join(fs::read_link(link).ok()?);
        Some(fs::canonicalize(target.parent()?).ok()?.join(target.file_name()?))
    };
    std::iter::successors(next(link), move |path| next(path))
}

/// `source` is canonical. `is_lost` is called with each symlink in the model and each path along its chain.
pub(super) fn check(source: &Path, is_lost: impl Fn(&Path, &Path) -> bool) -> io::Result<()> {
    let mut pending = vec![source.to_owned()];
    while let Some(folder) = pending.pop() {
        for path in entries(&folder) {
            let (Ok(name), Ok(real)) = (path.strip_prefix(source), fs::canonicalize(&path)) else { continue };
            if !is_within(name, &FILES) && !is_within(name, &FOLDERS) {
                continue;
            } else if let Some(lost) =
                link_chain(&path).chain([real.clone()]).find(|it| *it != path && is_lost(&path, it))
            {
                return Err(io::Error::other(format!(
                    "the input's {name:?} is a link to {lost:?}, which would be lost; give a new name"
                )));
            }
            // Checkpoints and assets are flat, so a linked folder is searched one level deep. It might be a whole disk.
            let is_direct = || fs::canonicalize(&folder).is_ok_and(|real| real == folder);
            if real.is_dir() && is_direct() {
                pending.push(path);
            }
        }
    }
    Ok(())
}
