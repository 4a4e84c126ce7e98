//! The files of `--dump-dir`.

use std::{fs, io, path::Path};

use crate::{Destination, Event, Failure, Location, Model, Registry};

const FIRST_STEP: &str = "input";

pub(super) struct Dumps<'a> {
    folder: Option<&'a Path>,
    written: usize,
    pub failure: Option<Failure>,
    pub warnings: Vec<String>,
}

impl<'a> Dumps<'a> {
    /// Deletes the dumps of an earlier run, and dumps the input model.
    pub fn start(folder: Option<&'a Path>, model: &Model, registry: &Registry) -> Result<Self, Failure> {
        let mut warnings = Vec::new();
        if let Some(folder) = folder {
            let failure =
                |verb, error| Failure::Input(format!("cannot {verb} the folder {folder:?} for --dump-dir: {error}"));
            fs::create_dir_all(folder).map_err(|error| failure("make", error))?;
            warnings = remove_earlier(folder, registry).map_err(|error| failure("clear", error))?;
        }
        let mut dumps = Self { folder, written: 0, failure: None, warnings };
        dumps.write(FIRST_STEP, model)?;
        Ok(dumps)
    }

    pub fn observe(&mut self, event: Event) {
        if let (Event::PassFinished { pass, model, changes: 1.., .. }, None) = (event, &self.failure) {
            self.failure = self.write(pass, model).err();
        }
    }

    fn write(&mut self, step: &str, model: &Model) -> Result<(), Failure> {
        let Some(folder) = self.folder else { return Ok(()) };
        let path = folder.join(format!("{:03}-{}.pb", self.written, sanitized(step)));
        model.write(&Destination::new(Location::Path(path), None)?)?;
        self.written += 1;
        Ok(())
    }
}

/// The step name in a dump's file name, or `None` if the name does not have that form.
pub(super) fn step_of(path: &Path) -> Option<&str> {
    let (number, step) = path.file_name()?.to_str()?.strip_suffix(".pb")?.split_once('-')?;
    (number.len() >= 3 && number.bytes().all(|digit| digit.is_ascii_digit())).then_some(step)
}

/// Plugins choose their own names, which may not be safe in a file name.
fn sanitized(step: &str) -> String {
    step.replace(|c: char| !c.is_alphanumeric() && c != '_' && c != '-', "_")
}

/// Deletes only files that are named after a registered pass. Returns a warning for others that look like dumps.
fn remove_earlier(folder: &Path, registry: &Registry) -> io::Result<Vec<String>> {
    let steps = Vec::from_iter(registry.passes().iter().map(|pass| pass.name()).chain([FIRST_STEP]).map(sanitized));
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    let mut warnings = Vec::new();
    for path in paths.iter().filter(|path| path.is_file()) {
        match step_of(path) {
            Some(step) if steps.iter().any(|known| known == step) => fs::remove_file(path)?,
            Some(_) => warnings.push(format!("{path:?} is not a dump of this run, and was not deleted")),
            None => {}
        }
    }
    Ok(warnings)
}
