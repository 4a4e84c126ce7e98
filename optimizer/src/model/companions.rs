//! The files that belong to a model besides the one that holds its graphs.

use std::path::{Path, PathBuf};

use super::{Model, checkpoint, destination::Container, diagnose, saved::folder::VARIABLES};

impl Model {
    /// The prefix of a SavedModel's checkpoint, or of the one that a `.meta` file is named after, if it is there.
    pub(super) fn own_checkpoint(&self) -> Option<PathBuf> {
        let prefix = match &self.source.folder {
            Some(folder) => folder.join(VARIABLES).join(VARIABLES),
            None => self.source.path.as_ref().filter(|_| self.container() == Container::MetaGraph)?.with_extension(""),
        };
        prefix.with_added_extension("index").exists().then_some(prefix)
    }

    /// The index and the shards of the checkpoint that is `given`, or else of its own.
    #[doc(hidden)]
    pub fn checkpoint_files(&self, given: Option<&Path>) -> Vec<PathBuf> {
        let prefix = given.map_or_else(|| self.own_checkpoint(), |path| checkpoint::prefix(path).ok());
        let Some(prefix) = prefix else { return Vec::new() };
        let is_part = |path: &PathBuf| {
            let extension = path.extension().unwrap_or_default().to_string_lossy();
            path.file_stem() == prefix.file_name() && (extension == "index" || extension.starts_with("data-"))
        };
        files_in(diagnose::folder_of(&prefix)).filter(is_part).collect()
    }

    /// The bytes of its file, its assets, and the checkpoint that is `given`, or else its own.
    #[doc(hidden)]
    pub fn total_size(&self, given: Option<&Path>) -> u64 {
        let files = self.checkpoint_files(given).into_iter().chain(self.asset_files());
        self.source.size + files.filter_map(|file| file.metadata().ok()).map(|it| it.len()).sum::<u64>()
    }

    /// Those in a SavedModel's `assets` and `assets.extra`.
    pub(super) fn asset_files(&self) -> Vec<PathBuf> {
        let folders = self.source.folder.iter().flat_map(|folder| ["assets", "assets.extra"].map(|it| folder.join(it)));
        let (mut files, mut pending) = (Vec::new(), Vec::from_iter(folders));
        while let Some(folder) = pending.pop() {
            files.extend(files_in(&folder));
            // A link to a folder could lead in a circle.
            pending.extend(diagnose::entries(&folder).into_iter().filter(|path| path.is_dir() && !path.is_symlink()));
        }
        files
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    diagnose::entries(folder).into_iter().filter(|path| path.is_file())
}
