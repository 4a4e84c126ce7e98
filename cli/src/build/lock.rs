//! `grapline.lock`: what each output was built from. `docs/build.md` describes it.

use std::{collections::BTreeMap, io::Write, path::Path};

use grapline_inspect::check::{Interfaces, Size};
use grapline_optimizer::{FileError, Location};
use grapline_support::{OutputFile, contents::Contents, human};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Lock {
    version: u32,
    /// By output.
    pub models: BTreeMap<String, Entry>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// The path without its version.
    pub model: String,
    pub version: Option<u64>,
    #[serde(flatten)]
    pub sources: Sources,
    pub output: String,
    /// For an output in a bucket, a hash of its objects' ETags. It differs between uploads of the same bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_etags: Option<String>,
    pub before: Size,
    pub after: Size,
    /// Under a policy, so that the next output can be compared with this one where it is absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interfaces: Option<Interfaces>,
}

/// Each but the first is a SHA-256.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Sources {
    pub grapline: String,
    pub input: String,
    pub options: String,
    /// The rules, plugins, configs, policies, inputs and checkpoints, by path.
    pub files: BTreeMap<String, String>,
}

impl Sources {
    /// What differs from `old`.
    pub fn changes(&self, old: &Self) -> Vec<String> {
        let parts = [
            ("grapline's version", self.grapline != old.grapline),
            ("the model", self.input != old.input),
            ("the options", self.options != old.options),
        ];
        let files = self.files.iter().filter(|&(path, hash)| old.files.get(path) != Some(hash)).map(|(path, _)| path);
        let gone = old.files.keys().filter(|&path| !self.files.contains_key(path));
        let parts = parts.into_iter().filter(|&(_, differs)| differs).map(|(part, _)| part.to_owned());
        parts.chain(files.chain(gone).map(|path| format!("{path:?}"))).collect()
    }
}

impl Lock {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        if !path.exists() {
            return Ok(Self { version: VERSION, models: BTreeMap::new() });
        }
        let location = Location::Path(path.into());
        let bytes = Contents::load(&location)?.bytes;
        let refuse = |error| {
            location
                .read_error(format!("{error}; after a merge conflict, take either side or delete it, and build again"))
        };
        match serde_json::from_slice::<Versioned>(&bytes).map_err(refuse)?.version {
            VERSION => serde_json::from_slice(&bytes).map_err(refuse),
            other => {
                Err(location.read_error(format!("this grapline reads version {VERSION}, not {other}; upgrade it")))
            }
        }
    }

    pub fn write(&self, path: &Path) -> Result<(), FileError> {
        let written =
            OutputFile::of(path).and_then(|file| file.write(|file| file.write_all(human::json(self).as_bytes())));
        written.map_err(|error| Location::Path(path.into()).write_error(error))
    }

    /// The output that this one replaces, with its entry: the same, or else the model's latest version before this one.
    pub fn predecessor(&self, output: &str, model: &str, version: Option<u64>) -> Option<(&String, &Entry)> {
        let earlier = self.models.iter().filter(|(_, entry)| entry.model == model && entry.version < version);
        self.models.get_key_value(output).or_else(|| earlier.max_by_key(|(_, entry)| entry.version))
    }
}
