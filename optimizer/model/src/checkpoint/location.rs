//! Resolves a checkpoint path (a prefix, one of its files, or a folder) to its prefix.

use std::path::{Path, PathBuf};

use grapline_proto::{pb, text};
use grapline_support::paths;
use prost::Message;

use super::{load, table};
use crate::saved::folder::VARIABLES;

pub fn prefix(path: &Path) -> Result<PathBuf, String> {
    let is_prefix = |prefix: &Path| prefix.with_added_extension("index").is_file();
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let names_part = extension == "index" || extension == "meta" || extension.starts_with("data-");
    let mut candidates = vec![path.to_owned()];
    candidates.extend(names_part.then(|| path.with_extension("")));
    if path.is_dir() {
        candidates.extend(latest(path).into_iter().chain([path.join(VARIABLES).join(VARIABLES)]));
    }
    if let Some(prefix) = candidates.into_iter().find(|candidate| is_prefix(candidate)) {
        return Ok(prefix);
    }
    if load(path).is_ok_and(|(bytes, _)| bytes.ends_with(table::MAGIC)) {
        return Err(
            "it is in the format from before TensorFlow 0.12; restore it in TensorFlow and save it again".into()
        );
    }
    let nearby = paths::entries(if path.is_dir() { path } else { paths::folder_of(path) });
    let prefixes: Vec<_> = nearby.iter().filter(|it| it.extension().is_some_and(|end| end == "index")).collect();
    match prefixes[..] {
        [only] if path.is_dir() => Ok(only.with_extension("")),
        [.., last] => Err(format!(
            "it does not name a single checkpoint; give a prefix, such as {}",
            last.with_extension("").display()
        )),
        [] => Err("there is no checkpoint there; give the path of its .index file, without the extension".into()),
    }
}

/// The checkpoint that the `checkpoint` file names. Only its file name is used, since the folder may have moved.
fn latest(folder: &Path) -> Option<PathBuf> {
    let (text, _) = load(&folder.join("checkpoint")).ok()?;
    let state = pb::CheckpointState::decode(&text::parse("CheckpointState", &text).ok()?[..]).ok()?;
    Some(folder.join(state.model_checkpoint_path.rsplit(['/', '\\']).next()?))
}
