//! Moves a finished SavedModel into place.

use std::{
    collections::BTreeSet,
    env, fs, io,
    path::{Path, PathBuf},
};

use grapline_support::{
    os,
    output_file::{sync_folder, temporary_names, unwritable},
    paths::{entries, folder_of},
};
use tempfile::TempDir;

use super::existing::ExistingModel;
use crate::saved::folder::MODEL_FILES;

/// A private folder on the output's file system. It is removed when it is dropped.
pub(super) struct Workspace<'a> {
    output: &'a Path,
    temporary: TempDir,
    is_inside: bool,
}

impl<'a> Workspace<'a> {
    pub fn new(output: &'a Path) -> io::Result<Self> {
        let is_inside = output.metadata().is_ok_and(|metadata| {
            !os::can_keep_owner(&metadata)
                || os::is_mount_point(output)
                || os::check_writable(folder_of(output)).is_err()
                || env::current_dir().is_ok_and(|current| current == output)
        });
        let place = if is_inside { output } else { folder_of(output) };
        let temporary = temporary_names().tempdir_in(place).map_err(|error| unwritable(place, &error))?;
        os::apply_mask(&os::open_folder(temporary.path())?, 0o077);
        Ok(Self { output, temporary, is_inside })
    }

    pub fn new_folder(&self) -> PathBuf {
        self.temporary.path().join("new")
    }

    /// After an error the output is unchanged. The inner result says whether the `existing` model was fully deleted.
    pub fn swap(mut self, existing: Option<&ExistingModel>) -> io::Result<io::Result<()>> {
        let new = self.new_folder();
        let Some(existing) = existing else {
            return fs::rename(new, self.output).map(Ok);
        };
        let old = match !self.is_inside && os::exchange(&new, self.output).is_ok() {
            true => new,
            false => self.swap_entries(existing)?,
        };
        self.delete(existing, &old)
    }

    /// For a model that replaces itself: moves out its `existing` files and those that the `new` ones replace, and
    /// touches no other.
    pub fn swap_files<'n>(
        mut self,
        existing: &ExistingModel,
        new: impl Iterator<Item = &'n Path>,
    ) -> io::Result<io::Result<()>> {
        let (old, new) = (self.temporary.path().join("old"), BTreeSet::from_iter(new));
        let is_there = |name: &&Path| self.output.join(name).symlink_metadata().is_ok();
        let going = BTreeSet::from_iter(existing.names());
        let replaced = new.iter().copied().filter(|name| is_there(name) && !going.contains(folder_of(name)));
        let going = BTreeSet::from_iter(going.iter().copied().chain(replaced));
        let coming = new.iter().map(|name| [self.new_folder().join(name), self.output.join(name)]).collect();
        self.move_all(going.iter().map(|name| [self.output.join(name), old.join(name)]).collect(), coming, &old)?;
        new.iter().for_each(|name| sync_folder(folder_of(&self.output.join(name))));
        existing.delete_empty_folders(self.output);
        Ok(Ok(()))
    }

    fn delete(mut self, existing: &ExistingModel, old: &Path) -> io::Result<io::Result<()>> {
        [self.output, folder_of(self.output)].into_iter().for_each(sync_folder);
        if existing.delete(old).is_ok() && fs::remove_dir(old).is_ok() {
            return Ok(Ok(()));
        }
        self.temporary.disable_cleanup(true);
        Ok(Err(io::Error::other(format!("some of the previous model's files are left in {}", old.display()))))
    }

    /// For a folder that cannot be renamed.
    fn swap_entries(&mut self, existing: &ExistingModel) -> io::Result<PathBuf> {
        let old = self.temporary.path().join("old");
        fs::create_dir(&old)?;
        let going = existing.top_names().map(|name| [self.output.join(name), old.join(name)]).collect();
        let into_place = |from: PathBuf| [from.clone(), self.output.join(from.file_name().unwrap_or_default())];
        self.move_all(going, entries(&self.new_folder()).into_iter().map(into_place).collect(), &old)?;
        Ok(old)
    }

    /// The graphs move out first and in last, so no loader sees a mixed model. After an error, all is moved back.
    fn move_all(&mut self, mut moves: Vec<[PathBuf; 2]>, mut coming: Vec<[PathBuf; 2]>, old: &Path) -> io::Result<()> {
        let holds_graphs = |[from, _]: &[PathBuf; 2]| MODEL_FILES.iter().any(|name| from.ends_with(name));
        moves.sort_by_key(|it| !holds_graphs(it));
        coming.sort_by_key(holds_graphs);
        moves.extend(coming);
        for (done, [from, to]) in moves.iter().enumerate() {
            let Err(error) = rename_to_free_name(from, to) else { continue };
            if moves[..done].iter().rev().try_for_each(|[from, to]| rename_to_free_name(to, from)).is_err() {
                self.temporary.disable_cleanup(true);
                return Err(io::Error::other(format!(
                    "{error}; some of the previous model's files are now in {}",
                    old.display()
                )));
            }
            return Err(error);
        }
        Ok(())
    }
}

fn rename_to_free_name(from: &Path, to: &Path) -> io::Result<()> {
    match to.symlink_metadata() {
        Ok(_) => Err(io::Error::other(format!("{} appeared during the run", to.display()))),
        Err(_) => fs::create_dir_all(folder_of(to)).and_then(|()| fs::rename(from, to)),
    }
}
