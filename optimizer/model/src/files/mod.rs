//! Finds the files that belong to a model, and guards them against changes during a run.

mod places;
mod watch;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use grapline_support::paths;

use crate::{
    Container, Model, checkpoint,
    saved::folder::{self, ASSETS, EXTRA_ASSETS, VARIABLES},
};

pub use self::{places::Places, watch::InputWatch};

/// The checkpoint prefix of a SavedModel, or the one that a `.meta` file is named after, if it exists.
pub fn own_checkpoint(model: &Model) -> Option<PathBuf> {
    let prefix = match &model.source.folder {
        Some(folder) => folder.join(VARIABLES).join(VARIABLES),
        None => model.source.path.as_ref().filter(|_| model.container() == Container::MetaGraph)?.with_extension(""),
    };
    prefix.with_added_extension("index").exists().then_some(prefix)
}

pub(crate) fn checkpoint_files(model: &Model, given: Option<&Path>) -> Vec<PathBuf> {
    given.map_or_else(|| own_checkpoint(model).map_or_else(Vec::new, |it| files_of_prefix(&it)), files_of_checkpoint)
}

pub(crate) fn total_size(model: &Model, given: Option<&Path>) -> u64 {
    let files = checkpoint_files(model, given).into_iter().chain(asset_files(model));
    model.source.size + files.filter_map(|file| file.metadata().ok()).map(|it| it.len()).sum::<u64>()
}

/// The files in a SavedModel's `assets` and `assets.extra`.
pub fn asset_files(model: &Model) -> Vec<PathBuf> {
    files_below(model.source.folder.iter().flat_map(|folder| [ASSETS, EXTRA_ASSETS].map(|it| folder.join(it))))
}

/// Whether the model's own checkpoint has an index and every shard, judging by file names.
pub(crate) fn has_whole_checkpoint(model: &Model) -> bool {
    let files = checkpoint_files(model, None);
    let shard_count = |file: &PathBuf| file.extension()?.to_str()?.rsplit_once("-of-")?.1.parse::<usize>().ok();
    let mut found = BTreeMap::<usize, usize>::new();
    files.iter().filter_map(shard_count).for_each(|count| *found.entry(count).or_default() += 1);
    found.iter().any(|(count, found)| count == found)
}

/// The folder of the SavedModel that `path` names, if it names one.
pub fn folder_of_model(path: &Path) -> Option<&Path> {
    match path.is_dir() {
        true => folder::model_file(path).map(|_| path),
        false => folder::is_model_file(path).then(|| paths::folder_of(path)),
    }
}

/// Every file that may be read for the model at `path`. None is opened.
pub fn files_of_model(path: &Path) -> Vec<PathBuf> {
    let Some(folder) = folder_of_model(path) else {
        let prefix = path.extension().filter(|&extension| extension == "meta").map(|_| path.with_extension(""));
        return [path.to_owned()].into_iter().chain(prefix.iter().flat_map(|it| files_of_prefix(it))).collect();
    };
    let files = folder::FILES.iter().map(|name| folder.join(name)).filter(|file| file.is_file());
    files.chain(files_below(folder::FOLDERS.map(|name| folder.join(name)))).collect()
}

/// The index and the shards of the checkpoint at `path`: a prefix, one of its files, or a folder.
pub fn files_of_checkpoint(path: &Path) -> Vec<PathBuf> {
    checkpoint::prefix(path).map_or_else(|_| Vec::new(), |prefix| files_of_prefix(&prefix))
}

pub fn is_part_of_checkpoint(file: &Path, prefix: &Path) -> bool {
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let numbers = extension.strip_prefix("data-").and_then(|numbers| numbers.split_once("-of-"));
    let is_shard = numbers.is_some_and(|(shard, count)| is_number(shard) && is_number(count));
    file.file_stem() == prefix.file_name() && (extension == "index" || is_shard)
}

fn files_of_prefix(prefix: &Path) -> Vec<PathBuf> {
    let nearby = paths::entries(paths::folder_of(prefix)).into_iter();
    nearby.filter(|path| is_part_of_checkpoint(path, prefix) && path.is_file()).collect()
}

fn files_below(folders: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let (mut files, mut pending) = (Vec::new(), Vec::from_iter(folders));
    while let Some(folder) = pending.pop() {
        let (own, others): (Vec<_>, _) = paths::entries(&folder).into_iter().partition(|path| path.is_file());
        files.extend(own);
        // A symlink to a folder could form a cycle.
        pending.extend(others.into_iter().filter(|path| path.is_dir() && !path.is_symlink()));
    }
    files
}
