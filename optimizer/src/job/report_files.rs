//! The report files of a job.

use grapline_model::Places;
use grapline_report::{Record, ReportFile, Secrets};

use super::{Job, JobReport};
use crate::Failure;

/// Records nothing if no report file was requested.
#[derive(Default)]
pub(super) struct ReportFiles {
    files: Vec<ReportFile>,
    record: Option<Record>,
}

impl ReportFiles {
    /// Checks the paths.
    pub fn open(job: &Job, places: &mut Places) -> Result<Self, Failure> {
        let mut files = Vec::new();
        for (index, path) in job.report.iter().enumerate() {
            let file = ReportFile::new(path, job.step_summary.as_deref()).map_err(Failure::Input)?;
            if !job.report[..index].iter().any(|earlier| Places::are_same(earlier, path)) {
                places.take_for_file(path, "the report")?;
                files.push(file);
            }
        }
        let record = (!files.is_empty()).then(|| {
            let secrets = Secrets::new(&job.bind, &job.plugin_option);
            Record::new(job.arguments.clone(), secrets, &job.model, job.output.as_deref(), job.dry_run)
        });
        Ok(Self { files, record })
    }

    pub fn is_wanted(&self) -> bool {
        self.record.is_some()
    }

    pub fn record(&mut self, update: impl FnOnce(&mut Record)) {
        if let Some(record) = &mut self.record {
            update(record);
        }
    }

    /// Writes the reports, even after a failure. Failing to write one fails a job that had otherwise succeeded.
    pub fn write(self, report: &mut JobReport) {
        let Some(record) = self.record else { return };
        let failure = report.failure.as_ref().map(|failure| (failure.exit_code(), failure.to_string()));
        report.report_errors = record.finish(failure, report.warnings.clone(), &self.files);
        if report.failure.is_none() {
            report.failure = report.report_errors.pop().map(Failure::Input);
        }
    }
}
