//! A SavedModel's folder. It is written whole or not at all, and replaces nothing but another SavedModel.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use super::links;
use crate::{
    model::{
        diagnose::folder_of,
        output_file::{temporary_names, unwritable},
    },
    os::{self, HeldSignals},
};

pub const BINARY_FILE: &str = "saved_model.pb";
pub const TEXT_FILE: &str = "saved_model.pbtxt";
pub const CHUNKED_FILE: &str = "saved_model.cpb";
pub const FINGERPRINT: &str = "fingerprint.pb";
pub const KERAS_METADATA: &str = "keras_metadata.pb";
pub const VARIABLES: &str = "variables";
pub const DEBUG: &str = "debug";
/// All that TensorFlow and Keras put in a SavedModel's folder.
const PARTS: [&str; 9] =
    [BINARY_FILE, TEXT_FILE, CHUNKED_FILE, FINGERPRINT, KERAS_METADATA, VARIABLES, "assets", "assets.extra", DEBUG];

/// The file that TensorFlow would read, if the folder is a SavedModel.
pub fn model_file(folder: &Path) -> Option<PathBuf> {
    [BINARY_FILE, TEXT_FILE, CHUNKED_FILE].into_iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub fn is_model_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == BINARY_FILE || name == TEXT_FILE)
}

/// A place where a SavedModel may be written.
pub struct Output(PathBuf);

impl Output {
    pub fn at(path: &Path) -> io::Result<Self> {
        let path = match (fs::canonicalize(path), path.file_name()) {
            (Ok(path), _) => path,
            (Err(error), Some(name)) if error.kind() == io::ErrorKind::NotFound => {
                let parent = folder_of(path);
                return Ok(Self(fs::canonicalize(parent).map_err(|error| unwritable(parent, &error))?.join(name)));
            }
            (Err(error), _) => return Err(error),
        };
        if !path.is_dir() {
            return Err(io::Error::other("it is a file, and a SavedModel is a folder; give another name, or --format"));
        }
        if model_file(&path).is_none() && fs::read_dir(&path)?.next().is_some() {
            return Err(io::Error::other("it is a folder that holds no SavedModel, so it stays; give a new name"));
        }
        Ok(Self(path))
    }

    /// Finds out early whether a folder can be made there.
    pub fn check(&self) -> io::Result<()> {
        let _held = HeldSignals::begin();
        self.workspace().map(drop)
    }

    /// Fails if replacing what is there would take away what a link in `source` leads to.
    pub fn check_links(&self, source: &Path, left_out: &[&str]) -> io::Result<()> {
        if !self.0.exists() {
            return Ok(());
        }
        let source = fs::canonicalize(source)?;
        links::check(&source, &self.0, &Vec::from_iter(left_out.iter().map(|name| source.join(name))))
    }

    /// Copies what `source` holds but for the entries `left_out`, and lets `fill` add the rest. Gives the warnings.
    pub fn write(
        &self,
        source: Option<&Path>,
        left_out: &[&str],
        fill: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<Vec<String>> {
        source.iter().try_for_each(|source| self.check_links(source, left_out))?;
        let held = HeldSignals::begin();
        let workspace = self.workspace()?;
        let (new, old) = (workspace.path().join("new"), workspace.path().join("old"));
        fs::create_dir(&new)?;
        let mut warnings = Vec::new();
        if let Some(source) = source {
            let source = fs::canonicalize(source)?;
            let mut skipped: Vec<_> = left_out.iter().map(|name| source.join(name)).collect();
            // The output may lie inside the input.
            skipped.extend([self.0.clone(), workspace.path().to_owned()]);
            copy_tree(&source, Some((&new, &held)), &skipped, &mut warnings)?;
        }
        fill(&new)?;
        held.check()?;
        if !self.0.exists() {
            return fs::rename(new, &self.0).map(|()| warnings);
        }
        self.check_nothing_else_goes(&new)?;
        if os::exchange(&new, &self.0).is_ok() {
            return Ok(warnings);
        }
        fs::rename(&self.0, &old)?;
        if let Err(error) = fs::rename(new, &self.0) {
            if fs::rename(&old, &self.0).is_err() {
                let kept = workspace.keep().join("old");
                return Err(io::Error::other(format!("{error}; what was there is now in {}", kept.display())));
            }
            return Err(error);
        }
        Ok(warnings)
    }

    fn check_nothing_else_goes(&self, new: &Path) -> io::Result<()> {
        let is_foreign =
            |name: &&OsStr| !PARTS.iter().any(|part| name == part) && new.join(name).symlink_metadata().is_err();
        match sorted_entries(&self.0)?.iter().filter_map(|path| path.file_name()).find(is_foreign) {
            None => Ok(()),
            Some(name) => Err(io::Error::other(format!(
                "it holds {name:?} besides a SavedModel, which would be lost; move that away, or give a new name"
            ))),
        }
    }

    /// Removed when it is dropped.
    fn workspace(&self) -> io::Result<tempfile::TempDir> {
        let parent = folder_of(&self.0);
        temporary_names().tempdir_in(parent).map_err(|error| unwritable(parent, &error))
    }
}

/// Those that [`Output::write`] would give.
pub fn warnings_of_copy(source: &Path, left_out: &[&str]) -> io::Result<Vec<String>> {
    let (source, mut warnings) = (fs::canonicalize(source)?, Vec::new());
    let skipped: Vec<_> = left_out.iter().map(|name| source.join(name)).collect();
    copy_tree(&source, None, &skipped, &mut warnings).map(|()| warnings)
}

/// Where a loader looks for an asset; `None` if its name leads outside of the model's `folder`.
pub fn asset_path(folder: &Path, name: &str) -> Option<PathBuf> {
    let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    is_inside.then(|| folder.join("assets").join(name))
}

/// The kernel copies each file, or shares its blocks. Nothing outside of `source` is copied, and without a `target`,
/// nothing at all.
fn copy_tree(
    source: &Path,
    target: Option<(&Path, &HeldSignals)>,
    skipped: &[PathBuf],
    warnings: &mut Vec<String>,
) -> io::Result<()> {
    let mut pending = vec![(source.to_owned(), target.map(|(path, _)| path.to_owned()))];
    while let Some((folder, copy_of_folder)) = pending.pop() {
        for path in sorted_entries(&folder)?.into_iter().filter(|path| !skipped.contains(path)) {
            let copy = copy_of_folder.as_ref().map(|copy| copy.join(path.file_name().unwrap_or_default()));
            let name = path.strip_prefix(source).unwrap_or(&path);
            let in_context = |error| io::Error::other(format!("{name:?} cannot be copied from the input: {error}"));
            match fs::canonicalize(&path) {
                Ok(real) if real.is_file() && real.starts_with(source) => copy
                    .iter()
                    .zip(target)
                    .try_for_each(|(copy, (_, held))| copy_file(&real, copy, held))
                    .map_err(in_context)?,
                Ok(real) if real != path => {
                    copy.iter().try_for_each(|copy| link(&real, copy)).map_err(in_context)?;
                    warnings.push(format!("{name:?} is a link to {real:?}, so the output has a link too, not a copy"));
                }
                Ok(real) if real.is_dir() => {
                    copy.iter().try_for_each(fs::create_dir)?;
                    pending.push((real, copy));
                }
                _ => warnings.push(format!("{name:?} is neither a file nor a folder, and is left out")),
            }
        }
    }
    Ok(())
}

/// In parts, so that an interrupt need not wait for gigabytes of weights.
fn copy_file(source: &Path, target: &Path, held: &HeldSignals) -> io::Result<()> {
    const PART: u64 = 64 << 20;
    let (source, mut target) = (File::open(source)?, File::create_new(target)?);
    // Some file systems have no permissions to set.
    let _ = target.set_permissions(source.metadata()?.permissions());
    while io::copy(&mut (&source).take(PART), &mut target)? == PART {
        held.check()?;
    }
    Ok(())
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link;

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::other("it is a link; put what it leads to in its place"))
}
