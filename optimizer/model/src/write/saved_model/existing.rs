//! The existing SavedModel that an output replaces. Only its own files are deleted, each by name.

use std::{
    cell::LazyCell,
    collections::BTreeSet,
    fs::{self, FileType},
    io,
    path::{Path, PathBuf},
};

use grapline_support::{Location, human::list, os, paths::folder_of};

use crate::{
    Model, ReadOptions,
    files::is_part_of_checkpoint,
    saved::config,
    saved::folder::{self, ASSETS, CONFIG, DEBUG, DEBUG_INFO, FILES, FOLDERS, MODEL_FILES, VARIABLES, is_within},
    write::provenance::asset_names,
};

/// The entries to delete, each folder before its contents.
#[derive(Default)]
pub(super) struct ExistingModel(Vec<(PathBuf, FileType)>);

impl ExistingModel {
    /// Everything in `root`. Fails on an entry that neither belongs to that model nor is among the `written` names.
    pub fn whole(root: &Path, written: &BTreeSet<&Path>) -> io::Result<Self> {
        let file = folder::model_file(root).map(|file| PathBuf::from(file.file_name().unwrap_or_default()));
        // Only its graphs tell its assets from other files, so the model is read lazily.
        let assets = LazyCell::new(|| {
            let model = Model::read(&Location::Path(root.to_owned()), &ReadOptions::default());
            model.map(|model| asset_names(&model)).unwrap_or_default()
        });
        let mut foreign = Vec::new();
        let entries = folder::walk(root, |name, kind| {
            let is_deleted = file.as_ref().is_some_and(|file| {
                written.contains(name)
                    || is_own(name, kind, file)
                    || name == CONFIG && kind.is_file() && config::only_turns_grappler_off(root)
                    || name.starts_with(ASSETS) && name.ancestors().any(|it| assets.contains(it))
            });
            foreign.extend((!is_deleted).then(|| format!("{name:?}")));
            is_deleted
        })?;
        match list(&foreign, 4) {
            None => Self(entries).checked(root),
            Some(names) => Err(io::Error::other(format!(
                "it holds {names} besides a SavedModel, which would be lost; move that elsewhere, or give a new name"
            ))),
        }
    }

    /// The model's own files among the `parts` of `root`. Its graphs are in `file`.
    pub fn parts(root: &Path, file: &Path, parts: &[&str]) -> io::Result<Self> {
        Self(folder::walk(root, |name, kind| is_within(name, parts) && is_own(name, kind, file))?).checked(root)
    }

    fn checked(self, root: &Path) -> io::Result<Self> {
        for (name, _) in &self.0 {
            let refuse = |problem: &str| Err(io::Error::other(format!("its {name:?} cannot be replaced: {problem}")));
            if os::is_mount_point(&root.join(name)) {
                return refuse("it is a mount point; give a new name");
            } else if let Err(error) = os::check_writable(folder_of(&root.join(name))) {
                return refuse(&error.to_string());
            }
        }
        Ok(self)
    }

    /// The names of the files and symlinks.
    pub fn names(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(|(_, kind)| !kind.is_dir()).map(|(name, _)| name.as_path())
    }

    pub fn top_names(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(name, _)| name.as_path()).filter(|name| name.components().count() == 1)
    }

    pub fn delete_empty_folders(&self, root: &Path) {
        self.0.iter().rev().filter(|(_, kind)| kind.is_dir()).for_each(|(name, _)| _ = fs::remove_dir(root.join(name)));
    }

    /// Deletes them from `root`, their current location. A folder stays if anything else is in it.
    pub fn delete(&self, root: &Path) -> io::Result<()> {
        let mut outcome = Ok(());
        for (name, kind) in self.0.iter().rev() {
            let removed =
                if kind.is_dir() { fs::remove_dir(root.join(name)) } else { fs::remove_file(root.join(name)) };
            let is_failure =
                |it: &io::Error| !matches!(it.kind(), io::ErrorKind::NotFound | io::ErrorKind::DirectoryNotEmpty);
            if let Some(error) = removed.err().filter(is_failure) {
                outcome = Err(io::Error::other(format!("{name:?} cannot be deleted: {error}")));
            }
        }
        outcome
    }
}

/// Whether this entry is part of the model in `file`, not counting its assets.
fn is_own(name: &Path, kind: FileType, file: &Path) -> bool {
    let is_among = |names: &[&str]| names.iter().any(|&it| name == it);
    match () {
        () if kind.is_dir() => is_within(name, &FOLDERS),
        () if is_among(&MODEL_FILES) => name == file,
        () if name.parent() == Some(VARIABLES.as_ref()) => is_part_of_checkpoint(name, VARIABLES.as_ref()),
        () => is_among(&FILES) || name == DEBUG_INFO || kind.is_symlink() && is_among(&[VARIABLES, ASSETS, DEBUG]),
    }
}
