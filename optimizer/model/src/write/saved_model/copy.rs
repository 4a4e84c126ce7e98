//! Copies a SavedModel's files from the input's folder, and warns of the files that are not part of it.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use grapline_support::{
    human::list,
    os::{self, HeldSignals},
    output_file,
};

use super::EarlyCopy;
use crate::{
    Written,
    saved::folder::{self, FILES, FOLDERS, is_within},
};

/// The folder of a SavedModel that was read.
pub struct Origin {
    /// Canonical.
    pub folder: PathBuf,
    /// The name of the file that held the graphs.
    pub file: PathBuf,
    /// The parts to leave out of the output.
    pub left_out: Vec<&'static str>,
    /// The assets that the graphs name, relative to the folder.
    pub assets: BTreeSet<PathBuf>,
}

enum Kind {
    Folder,
    /// With its real path.
    File(PathBuf),
    Link(PathBuf),
}

/// The entries to copy, each folder before its contents.
#[derive(Default)]
pub(super) struct Copies(Vec<(PathBuf, Kind)>);

impl Copies {
    /// Nothing outside the folder is copied. `output` may lie inside it. Skipped entries are reported in `written`.
    pub fn choose(origin: &Origin, output: &Path, written: &mut Written) -> io::Result<Self> {
        let (root, mut foreign, mut models) = (&origin.folder, Vec::new(), Vec::new());
        let names = folder::walk(root, |name, _| {
            if root.join(name) == output || is_within(name, &origin.left_out) || output_file::is_temporary(name) {
                return false;
            }
            let belongs = origin.has(name);
            if !belongs {
                let is_model = folder::model_file(&root.join(name)).is_some();
                if is_model { &mut models } else { &mut foreign }.push(format!("{name:?}"));
            }
            belongs
        })?;
        let note = list(&models, 8).map(|it| format!("other models in the input's folder are not copied: {it}"));
        written.notes.extend(note);
        written.warnings.extend(list(&foreign, 8).map(|names| {
            format!("these are not part of a SavedModel, and are not copied: {names}; put extra files in assets.extra")
        }));
        let mut copies = Vec::new();
        for (name, own) in names {
            let kind = match fs::canonicalize(root.join(&name)) {
                _ if own.is_dir() => Kind::Folder,
                Ok(real) if real.is_file() && real.starts_with(root) => Kind::File(real),
                Ok(real) if own.is_symlink() => {
                    let warning = format!("{name:?} is a link to {real:?}, so the output has a link too, not a copy");
                    written.warnings.push(warning);
                    Kind::Link(real)
                }
                _ => {
                    written.warnings.push(format!("{name:?} is neither a file nor a folder, and is left out"));
                    continue;
                }
            };
            copies.push((name, kind));
        }
        Ok(Self(copies))
    }

    /// The names of the files and symlinks.
    pub fn names(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(|(_, kind)| !matches!(kind, Kind::Folder)).map(|(name, _)| name.as_path())
    }

    /// `finish` is called with each file and folder once it is complete.
    pub fn make(
        &self,
        [source, target]: [&Path; 2],
        early_copy: Option<&EarlyCopy>,
        held: &HeldSignals,
        finish: impl Fn(&Path, &File) -> io::Result<()>,
    ) -> io::Result<()> {
        for (name, kind) in &self.0 {
            let copy = target.join(name);
            let made = match kind {
                Kind::Folder => fs::create_dir(copy),
                Kind::File(real) => copy_file(real, &copy, early_copy, held).and_then(|file| finish(name, &file)),
                Kind::Link(real) => link(real, &copy),
            };
            made.map_err(|error| io::Error::other(format!("{name:?} cannot be copied from the input: {error}")))?;
        }
        for (name, _) in self.0.iter().rev().filter(|(_, kind)| matches!(kind, Kind::Folder)) {
            let copy = os::open_folder(&target.join(name))?;
            os::apply_mask(&copy, os::mask_of(&source.join(name).metadata()?));
            finish(name, &copy)?;
        }
        Ok(())
    }
}

impl Origin {
    /// A hidden entry, such as `.git`, belongs to the model only as an asset that it names.
    fn has(&self, name: &Path) -> bool {
        let is_hidden = name.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_asset = || self.assets.iter().any(|asset| name.starts_with(asset) || asset.starts_with(name));
        (is_within(name, &FILES) || is_within(name, &FOLDERS)) && (!is_hidden || is_asset())
    }
}

/// The kernel copies or reflinks the file, in chunks, so that an interrupt need not wait for gigabytes of weights.
fn copy_file(source: &Path, target: &Path, early_copy: Option<&EarlyCopy>, held: &HeldSignals) -> io::Result<File> {
    const PART: u64 = 64 << 20;
    let (source, mut target) = match early_copy.and_then(|it| it.link(source, target)) {
        Some(files) => files,
        None => (File::open(source)?, File::create_new(target)?),
    };
    os::copy_mode(&source.metadata()?, &target);
    while held.check().and_then(|()| io::copy(&mut (&source).take(PART), &mut target))? == PART {}
    Ok(target)
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link;

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::other("it is a link; replace it with its target"))
}
