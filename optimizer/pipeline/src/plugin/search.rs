//! Resolves a `--plugin` path to a list of libraries.

use std::{
    fs,
    path::{Path, PathBuf},
};

use grapline_support::os;

use super::protocol::{INIT_GRAPH, INIT_PLUGIN};

pub fn libraries(path: &Path) -> Result<Vec<PathBuf>, String> {
    let metadata =
        fs::metadata(path).map_err(|error| format!("{error}; give a shared library, or a folder of them"))?;
    if metadata.is_file() {
        return Ok(vec![path.to_owned()]);
    } else if !metadata.is_dir() {
        return Err("it is neither a file nor a folder".to_owned());
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|error| error.to_string())?;
    files.sort();
    // A folder also has the plugins' own dependencies, kernel libraries, and links to one file under several names.
    let mut seen = Vec::new();
    files.retain(|file| {
        let is_library = file.file_name().is_some_and(|name| name.to_string_lossy().split('.').any(|it| it == "so"));
        let target = file.canonicalize().ok().filter(|target| target.is_file() && !seen.contains(target));
        is_library
            && target.map(|target| seen.push(target)).is_some()
            && os::may_export(file, &[INIT_GRAPH, INIT_PLUGIN])
    });
    if files.is_empty() {
        return Err(format!("no .so file in this folder defines {INIT_GRAPH}"));
    }
    Ok(files)
}

/// The `tensorflow` package beside the `tensorflow-plugins` folder that a library is in.
pub fn package_beside(library: &Path) -> Option<PathBuf> {
    [std::path::absolute(library), library.canonicalize()].into_iter().flatten().find_map(|library| {
        let plugins = library.ancestors().find(|folder| folder.ends_with("tensorflow-plugins"))?;
        Some(plugins.with_file_name("tensorflow"))
            .filter(|package| package.join("libtensorflow_framework.so.2").is_file())
    })
}
