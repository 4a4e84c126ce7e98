//! `--report`.

use std::{
    env,
    path::{Path, PathBuf},
};

use grapline_report::{Record, ReportFile};

use crate::{failure::Failure, places::Places, terminal};

/// Without files, it keeps no record and costs nothing.
#[derive(Default)]
pub struct Reports {
    files: Vec<ReportFile>,
    record: Option<Record>,
}

impl Reports {
    /// Checks the paths.
    pub fn open(
        paths: &[PathBuf],
        input: &Path,
        output: Option<&Path>,
        places: &mut Places,
        dry_run: bool,
    ) -> Result<Self, Failure> {
        if paths.is_empty() {
            return Ok(Self::default());
        }
        let step_summary = env::var_os("GITHUB_STEP_SUMMARY").map(PathBuf::from);
        let mut files = Vec::new();
        for (index, path) in paths.iter().enumerate() {
            let file = ReportFile::new(path, step_summary.as_deref()).map_err(Failure::Input)?;
            if !paths[..index].iter().any(|earlier| Places::are_same(earlier, path)) {
                places.take_for_file(path, "the report")?;
                files.push(file);
            }
        }
        let arguments = env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
        Ok(Self { files, record: Some(Record::new(arguments.collect(), input, output, dry_run)) })
    }

    pub fn is_wanted(&self) -> bool {
        self.record.is_some()
    }

    pub fn note(&mut self, tell: impl FnOnce(&mut Record)) {
        if let Some(record) = &mut self.record {
            tell(record);
        }
    }

    /// Writes them, however the run ended. A report that cannot be written fails a run that had not failed.
    pub fn finish(self, outcome: Result<(), Failure>) -> Result<(), Failure> {
        let Some(record) = self.record else { return outcome };
        let failure = outcome.as_ref().err().map(Failure::code_and_message);
        let mut errors = record.finish(failure, terminal::warnings_so_far(), &self.files);
        let outcome = outcome.and_then(|()| errors.pop().map(Failure::Input).map_or(Ok(()), Err));
        errors.iter().for_each(|error| terminal::error(error));
        outcome
    }
}
