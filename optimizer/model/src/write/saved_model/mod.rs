//! Writes a SavedModel's folder atomically.

mod copy;
mod early_copy;
mod existing;
mod links;
mod swap;

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use grapline_proto::Rope;
use grapline_support::{
    mapped::MappedFile,
    os::{self, HeldSignals},
    output_file::{self, Access, unwritable},
    paths::folder_of,
};

use self::{copy::Copies, existing::ExistingModel, swap::Workspace};
use crate::{
    Written,
    saved::folder::{self, MODEL_FILES, VARIABLES},
    write::blocks::Blocks,
};

pub(super) use self::{copy::Origin, early_copy::EarlyCopy};

/// A folder where a SavedModel may be written. Its path is canonical.
pub struct Output(PathBuf);

/// What a SavedModel is made of.
pub struct Sources {
    /// The name of the file for its graphs.
    pub file: &'static str,
    pub origin: Option<Origin>,
    /// The files that its graphs and frozen weights come from, canonical.
    pub read: Vec<PathBuf>,
    /// A umask that excludes users who cannot read those files.
    pub mask: u32,
    pub early_copy: Option<Arc<EarlyCopy>>,
    /// Each is in a folder at the top of the model.
    pub new_files: Vec<(PathBuf, Rope)>,
}

impl Sources {
    pub fn new_checkpoint_size(&self) -> u64 {
        self.new_files
            .iter()
            .filter(|(name, _)| name.starts_with(VARIABLES))
            .map(|(_, bytes)| bytes.size() as u64)
            .sum()
    }

    fn new_names(&self) -> impl Iterator<Item = &Path> {
        self.new_files.iter().map(|(name, _)| name.as_path())
    }
}

impl Output {
    pub fn at(path: &Path) -> io::Result<Self> {
        let path = match (fs::canonicalize(path), path.file_name()) {
            (Ok(path), _) => path,
            (Err(error), Some(name)) if error.kind() == io::ErrorKind::NotFound => {
                let parent = folder_of(path);
                let path = fs::canonicalize(parent).map_err(|error| unwritable(parent, &error))?.join(name);
                return match path.is_symlink() {
                    true => Err(io::Error::other("it is a dangling symlink; create its target folder first")),
                    false => Ok(Self(path)),
                };
            }
            (Err(error), _) => return Err(error),
        };
        if !path.is_dir() {
            return Err(io::Error::other("it is a file, and a SavedModel is a folder; give another name, or --format"));
        }
        let mut is_empty = true;
        folder::walk(&path, |_, _| {
            is_empty = false;
            false
        })?;
        if !is_empty && folder::model_file(&path).is_none() {
            return Err(io::Error::other(
                "it is a folder that holds no SavedModel, so it is not replaced; give a new name",
            ));
        }
        Ok(Self(path))
    }

    /// Checks early that the folder can be written.
    pub fn check(&self) -> io::Result<()> {
        if self.0.exists() {
            return os::check_writable(&self.0).map_err(|error| unwritable(&self.0, &error));
        } else if os::unnamed_file(folder_of(&self.0)).is_some() {
            // Quicker than to make and remove a folder.
            return Ok(());
        }
        let _held = HeldSignals::begin();
        Workspace::new(&self.0).map(drop)
    }

    /// Fails and warns as [`Self::write`] would, and changes nothing.
    pub fn dry_run(output: Option<&Self>, sources: &Sources, written: &mut Written) -> io::Result<()> {
        match (output, &sources.origin) {
            (Some(output), _) => output.plan(sources, written).map(drop),
            (None, Some(origin)) => Copies::choose(origin, Path::new(""), written).map(drop),
            (None, None) => Ok(()),
        }
    }

    /// `fill` writes the graphs. It is the last step that can fail because an input has changed.
    pub fn write(
        &self,
        sources: &Sources,
        inputs: &[MappedFile],
        written: &mut Written,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        let lock = self.lock()?;
        let (copies, existing) = self.plan(sources, written)?;
        let held = HeldSignals::begin();
        let deleted = match self.own_origin(sources) {
            Some(_) if !sources.new_files.is_empty() => {
                let workspace = Workspace::new(&self.0)?;
                self.build(&workspace.new_folder(), (sources, inputs), &copies, &held, fill)?;
                held.check()?;
                workspace.swap_files(&existing, sources.new_names().chain([sources.file.as_ref()]))?
            }
            Some(origin) => {
                let read = Some(self.0.join(&origin.file)).filter(|file| file.exists());
                let access = Access { earlier: read.or_else(|| folder::model_file(&self.0)), mask: sources.mask };
                output_file::replace(&self.0.join(sources.file), &access, |file| fill(file).and(held.check()))?;
                existing.delete(&self.0)
            }
            None => {
                let workspace = Workspace::new(&self.0)?;
                self.build(&workspace.new_folder(), (sources, inputs), &copies, &held, fill)?;
                held.check()?;
                workspace.swap(lock.is_some().then_some(&existing))?
            }
        };
        written.warnings.extend(deleted.err().map(|error| format!("the model is written, but {error}")));
        Ok(())
    }

    /// A model that replaces itself needs no copies, so the rest of its folder is not touched.
    fn own_origin<'a>(&self, sources: &'a Sources) -> Option<&'a Origin> {
        sources.origin.as_ref().filter(|origin| origin.folder == self.0)
    }

    fn plan(&self, sources: &Sources, written: &mut Written) -> io::Result<(Copies, ExistingModel)> {
        if let Some(origin) = &sources.origin {
            let is_link = |it: &&Path| !folder::is_within(it, &origin.left_out) && origin.folder.join(it).is_symlink();
            if let Some(name) = sources.new_names().map(folder_of).find(is_link) {
                return Err(io::Error::other(format!(
                    "the input's {name:?} is a link, and needs a new file; make it a folder"
                )));
            }
        }
        if let Some(origin) = self.own_origin(sources) {
            return Ok((Copies::default(), self.plan_in_place(origin, sources.file)?));
        }
        let copies = sources.origin.as_ref().map(|origin| Copies::choose(origin, &self.0, written));
        let copies = copies.transpose()?.unwrap_or_default();
        if !self.0.exists() {
            return Ok((copies, ExistingModel::default()));
        }
        sources.origin.iter().try_for_each(|it| links::check(&it.folder, |_, real| real.starts_with(&self.0)))?;
        if let Some(name) = sources.read.iter().find_map(|file| file.strip_prefix(&self.0).ok()) {
            return Err(io::Error::other(format!("it holds {name:?}, which the run reads; give a new name")));
        }
        let existing = ExistingModel::whole(
            &self.0,
            &copies.names().chain(sources.new_names()).chain([sources.file.as_ref()]).collect(),
        )?;
        Ok((copies, existing))
    }

    fn plan_in_place(&self, origin: &Origin, file: &str) -> io::Result<ExistingModel> {
        let mut preferred = MODEL_FILES.into_iter().take_while(|&name| name != file);
        if let Some(name) = preferred.find(|&name| origin.file != Path::new(name) && self.0.join(name).exists()) {
            return Err(io::Error::other(format!("TensorFlow would load its {name} instead; give a new name")));
        }
        let stale = Vec::from_iter(origin.left_out.iter().copied().filter(|&part| part != file));
        let existing = ExistingModel::parts(&self.0, &origin.file, &stale)?;
        let deleted = Vec::from_iter(existing.names().map(|name| self.0.join(name)));
        let is_lost = |link: &Path, real: &Path| {
            !deleted.iter().any(|it| link.starts_with(it))
                && deleted.iter().any(|it| it.starts_with(real) && real != self.0 && real.starts_with(&self.0))
        };
        links::check(&self.0, is_lost)?;
        Ok(existing)
    }

    /// `None` if there is no folder yet. Waiting could block forever, so a second writer gets an error.
    fn lock(&self) -> io::Result<Option<File>> {
        let folder = match os::open_folder(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            folder => folder?,
        };
        // Some file systems cannot lock a folder.
        let is_taken = matches!(folder.try_lock(), Err(TryLockError::WouldBlock));
        match is_taken || os::identity(&folder.metadata()?) != os::identity(&self.0.metadata()?) {
            true => Err(io::Error::other("another run is replacing it; try again once that has ended")),
            false => Ok(Some(folder)),
        }
    }

    /// Each entry gets the owner and the mode of the one that it replaces.
    fn build(
        &self,
        new: &Path,
        (sources, inputs): (&Sources, &[MappedFile]),
        copies: &Copies,
        held: &HeldSignals,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        let existing_file = folder::model_file(&self.0);
        let owner = existing_file.as_ref().map(fs::metadata).transpose()?;
        let finish = |existing: &Path, made: &File| {
            match (existing.metadata(), &owner) {
                (Ok(it), _) if it.is_dir() == made.metadata()?.is_dir() => os::copy_access(existing, made)?,
                (_, Some(owner)) => _ = os::copy_owner(owner, made),
                _ => {}
            }
            // Only a model that is replaced could be lost in a power cut.
            existing_file.iter().try_for_each(|_| output_file::sync(made))
        };
        fs::create_dir(new)?;
        let root = os::open_folder(new)?;
        os::apply_mask(&root, sources.mask);
        if let Some(Origin { folder, .. }) = &sources.origin {
            os::apply_mask(&root, os::mask_of(&folder.metadata()?));
            copies.make([folder, new], sources.early_copy.as_deref(), held, |name, made| {
                finish(&self.0.join(name), made)
            })?;
        }
        for (name, bytes) in &sources.new_files {
            let parent = folder_of(name);
            fs::create_dir_all(new.join(parent))?;
            let (made, mut file) =
                (os::open_folder(&new.join(parent))?, os::create_masked(&new.join(name), sources.mask)?);
            os::apply_mask(&made, sources.mask);
            os::reserve_space(&file, bytes.size() as u64);
            Blocks::new(bytes.clone(), inputs).write_to_file(&mut file)?;
            finish(&self.0.join(name), &file).and_then(|()| finish(&self.0.join(parent), &made))?;
        }
        let mut file = os::create_masked(&new.join(sources.file), sources.mask)?;
        fill(&mut file)?;
        finish(existing_file.as_ref().unwrap_or(&self.0.join(sources.file)), &file)?;
        finish(&self.0, &root)
    }
}
