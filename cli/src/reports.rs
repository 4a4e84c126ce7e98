//! `--report`.

use std::{
    env,
    path::{Path, PathBuf},
};

use grapline_report::{Record, ReportFile};

use crate::{failure::Failure, terminal};

/// Without files, it keeps no record and costs nothing.
#[derive(Default)]
pub struct Reports {
    files: Vec<ReportFile>,
    record: Option<Record>,
}

impl Reports {
    /// Checks the paths. `others` are the further files that the run reads.
    pub fn open<'a>(
        paths: &[PathBuf],
        input: &Path,
        output: Option<&Path>,
        others: impl Iterator<Item = &'a PathBuf> + Clone,
        dry_run: bool,
    ) -> Result<Self, String> {
        if paths.is_empty() {
            return Ok(Self::default());
        }
        let step_summary = env::var_os("GITHUB_STEP_SUMMARY").map(PathBuf::from);
        let or_stream = |path: &Path, stream: &str| PathBuf::from(if path == "-" { stream.as_ref() } else { path });
        let mut files: Vec<ReportFile> = Vec::new();
        for path in paths {
            let file = ReportFile::new(path, step_summary.as_deref())?;
            file.keep_off(&or_stream(input, "/dev/stdin"), "the model", false)?;
            output
                .iter()
                .try_for_each(|output| file.keep_off(&or_stream(output, "/dev/stdout"), "the output", true))?;
            others.clone().try_for_each(|other| file.keep_off(other, "a file that the run reads", false))?;
            if !files.iter().any(|earlier| earlier.is_at(path)) {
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
