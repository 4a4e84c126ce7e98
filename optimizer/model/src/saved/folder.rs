//! What a SavedModel's folder holds.

use std::{
    fs::{self, FileType},
    io,
    path::{Component, Path, PathBuf},
};

pub(crate) const BINARY_FILE: &str = "saved_model.pb";
pub(crate) const TEXT_FILE: &str = "saved_model.pbtxt";
pub(crate) const CHUNKED_FILE: &str = "saved_model.cpb";
/// In the order in which TensorFlow looks for them.
pub const MODEL_FILES: [&str; 3] = [BINARY_FILE, TEXT_FILE, CHUNKED_FILE];
pub(crate) const FINGERPRINT: &str = "fingerprint.pb";
pub(crate) const KERAS_METADATA: &str = "keras_metadata.pb";
pub(crate) const VARIABLES: &str = "variables";
pub(crate) const ASSETS: &str = "assets";
pub(crate) const EXTRA_ASSETS: &str = "assets.extra";
pub const CONFIG: &str = "assets.extra/saved_model_config.pb";
pub const WARM_UP: &str = "assets.extra/tf_serving_warmup_requests";
pub(crate) const DEBUG: &str = "debug";
pub const DEBUG_INFO: &str = "debug/saved_model_debug_info.pb";

/// The files that TensorFlow, Keras, TensorFlow Hub and TF-Agents put at the top of the folder.
pub const FILES: [&str; 7] =
    [BINARY_FILE, TEXT_FILE, CHUNKED_FILE, FINGERPRINT, KERAS_METADATA, "tfhub_module.pb", "policy_specs.pbtxt"];
pub const FOLDERS: [&str; 4] = [VARIABLES, ASSETS, EXTRA_ASSETS, DEBUG];

/// The file that TensorFlow would read, if the folder is a SavedModel.
pub(crate) fn model_file(folder: &Path) -> Option<PathBuf> {
    MODEL_FILES.into_iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub fn is_model_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == BINARY_FILE || name == TEXT_FILE)
}

/// Whether `name` is one of `parts`, or lies in one.
pub(crate) fn is_within(name: &Path, parts: &[&str]) -> bool {
    parts.iter().any(|part| name.starts_with(part))
}

/// Where a loader looks for an asset; `None` if its name leads outside of the model's `folder`.
pub fn asset_path(folder: &Path, name: &str) -> Option<PathBuf> {
    let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    is_inside.then(|| folder.join(ASSETS).join(name))
}

/// The entries below `root` that `takes` accepts, as relative paths, parents first. Symlinks are not followed.
pub fn walk(root: &Path, mut takes: impl FnMut(&Path, FileType) -> bool) -> io::Result<Vec<(PathBuf, FileType)>> {
    let (mut taken, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        let named =
            |entry: io::Result<fs::DirEntry>| entry.and_then(|it| Ok((folder.join(it.file_name()), it.file_type()?)));
        let mut entries = fs::read_dir(root.join(&folder))
            .and_then(|entries| entries.map(named).collect::<io::Result<Vec<_>>>())
            .map_err(|error| io::Error::other(format!("{} cannot be listed: {error}", root.join(&folder).display())))?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        // A fresh file system has this folder at its root.
        entries.retain(|(name, kind)| name != "lost+found" && takes(name, *kind));
        pending.extend(entries.iter().filter(|(_, kind)| kind.is_dir()).map(|(name, _)| name.clone()));
        taken.extend(entries);
    }
    Ok(taken)
}
