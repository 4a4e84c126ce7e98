//! Finds the links of an input that would lose what they lead to when the output is replaced.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::model::diagnose::entries;

/// Both folders are canonical. `left_out` are the entries of `source` that the new output lacks.
pub(super) fn check(source: &Path, output: &Path, left_out: &[PathBuf]) -> io::Result<()> {
    let is_left_out = |path: &Path| left_out.iter().any(|entry| path.starts_with(entry));
    let is_lost = |link: &Path, real: &Path| match source == output {
        // A file is copied, and a folder comes back under the same path.
        true => !is_left_out(link) && is_left_out(real) && (real.is_dir() || !link.starts_with(source)),
        false => real.starts_with(output),
    };
    let mut pending = vec![source.to_owned()];
    while let Some(folder) = pending.pop() {
        // Checkpoints and assets are flat, so of a folder elsewhere only the entries count. It may be a whole disk.
        let is_inside = folder.starts_with(source);
        for path in entries(&folder).into_iter().filter(|path| path != output) {
            let Ok(real) = fs::canonicalize(&path) else { continue };
            if real != path && is_lost(&path, &real) {
                let name = path.strip_prefix(source).unwrap_or(&path);
                return Err(io::Error::other(format!(
                    "the input's {name:?} is a link to {real:?}, which would be lost; give a new name"
                )));
            }
            let goes_anyway = source == output && is_left_out(&path);
            if is_inside && !goes_anyway && real.is_dir() && (real == path || !real.starts_with(source)) {
                pending.push(real);
            }
        }
    }
    Ok(())
}
