//! Stops a run from overwriting its inputs, or one of its outputs with another.

use std::path::{Path, PathBuf};

use grapline_support::{FileError, OutputFile, os};

use crate::{
    files::files_of_model,
    files_of_checkpoint, folder_of_model,
    saved::folder::{BINARY_FILE, FOLDERS, TEXT_FILE},
};

const MODEL: &str = "the model";
const READ: &str = "a file that the run reads";

/// The files and folders that a run reads or writes.
pub struct Places {
    taken: Vec<(Place, &'static str)>,
    /// The paths at which an output replaces the input model.
    model: Vec<Place>,
}

struct Place {
    real: PathBuf,
    identity: Option<(u64, u64)>,
}

impl Place {
    /// `stream` is the device that `-` stands for.
    fn of(path: &Path, stream: &str) -> Self {
        let path = if path == "-" { stream.as_ref() } else { path };
        Self { real: OutputFile::real_path(path), identity: path.metadata().ok().and_then(|it| os::identity(&it)) }
    }

    fn read(path: &Path) -> Self {
        Self::of(path, "/dev/stdin")
    }

    fn written(path: &Path) -> Self {
        Self::of(path, "/dev/stdout")
    }

    fn is(&self, other: &Self) -> bool {
        self.real == other.real || self.identity.is_some() && self.identity == other.identity
    }
}

impl Places {
    /// `others` are the other files that the run reads.
    pub fn new(model: &Path, checkpoint: Option<&Path>, others: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let folder = folder_of_model(model);
        let parts = folder.iter().flat_map(|folder| FOLDERS.map(|part| folder.join(part)));
        let own = files_of_model(model).into_iter().chain(parts).map(|path| (Place::read(&path), MODEL));
        // The `checkpoint` state file has no extension, so it could be mistaken for a step summary.
        let states = checkpoint.into_iter().chain([model]).flat_map(|path| path.ancestors().take(2));
        let mut read = Vec::from_iter(states.map(|folder| folder.join("checkpoint")));
        read.extend(checkpoint.into_iter().flat_map(files_of_checkpoint));
        read.extend(others.into_iter().map(|path| path.as_ref().to_owned()));
        let read = read.iter().map(|path| (Place::read(path), READ)).filter(|(place, _)| place.real.is_file());
        let graphs = folder.iter().flat_map(|folder| [BINARY_FILE, TEXT_FILE].map(|it| folder.join(it)));
        let model = [model.to_owned()].into_iter().chain(folder.map(Path::to_owned)).chain(graphs);
        Self { taken: own.chain(read).collect(), model: model.map(|path| Place::read(&path)).collect() }
    }

    /// Claims the path of the output model, which may replace the input model but no other file that the run reads. The
    /// path is claimed even after an error.
    pub fn take_for_model(&mut self, output: &Path) -> Result<(), FileError> {
        let place = Place::written(output);
        let clash = self.clash(&place).filter(|_| !self.is_model(output));
        self.taken.push((place, "the output"));
        refuse(output, "", clash)
    }

    /// Whether writing there replaces the model.
    pub fn is_model(&self, output: &Path) -> bool {
        self.model.iter().any(|model| model.is(&Place::written(output)))
    }

    /// Claims the path of another output. `role` names it in messages, such as "the report".
    pub fn take_for_file(&mut self, path: &Path, role: &'static str) -> Result<(), FileError> {
        let place = Place::written(path);
        refuse(path, &format!("{role} "), self.clash(&place))?;
        self.taken.push((place, role));
        Ok(())
    }

    /// Checks a folder in which the run writes and deletes the files that `is_ours` accepts.
    pub fn check_folder(&self, folder: &Path, role: &str, is_ours: impl Fn(&Path) -> bool) -> Result<(), FileError> {
        let real = OutputFile::real_path(folder);
        let clash = self.taken.iter().find_map(|(other, role)| match () {
            () if real.starts_with(&other.real) => Some(format!("it is inside {role}")),
            () if other.real.parent() == Some(&real) && is_ours(&other.real) => Some(holds(other, &real, role)),
            () => None,
        });
        refuse(folder, &format!("{role} "), clash)
    }

    pub fn are_same(a: &Path, b: &Path) -> bool {
        Place::written(a).is(&Place::written(b))
    }

    fn clash(&self, place: &Place) -> Option<String> {
        self.taken.iter().find_map(|(other, role)| match () {
            () if place.is(other) => Some(format!("it is {role}")),
            () if place.real.starts_with(&other.real) => Some(format!("it is inside {role}")),
            () if other.real.starts_with(&place.real) && other.real.exists() => Some(holds(other, &place.real, role)),
            () => None,
        })
    }
}

fn holds(inner: &Place, folder: &Path, role: &str) -> String {
    let relation = if role == MODEL { "a part of " } else { "" };
    format!("it holds {:?}, {relation}{role}, which would be lost", inner.real.strip_prefix(folder).unwrap_or(folder))
}

fn refuse(path: &Path, role: &str, clash: Option<String>) -> Result<(), FileError> {
    let message = |clash| format!("cannot write {role}{}: {clash}; give a new name", path.display());
    clash.map(message).map(FileError::new).map_or(Ok(()), Err)
}
