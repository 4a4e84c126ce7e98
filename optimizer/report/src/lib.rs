//! The reports of `grapline optimize`, `build` and `check`. This API may change in any release; the JSON is what stays.

mod digest;
mod document;
mod file;
mod html;
mod junit;
mod markdown;
mod overview;
mod record;
mod secrets;
mod tables;

use grapline_inspect::diff::Section;
use grapline_support::human;

pub use self::{
    digest::{Digest, FileHashes},
    file::ReportFile,
    overview::{BuildReport, CheckReport, ModelReport, Status},
    record::Record,
    secrets::Secrets,
};

/// A report, in each of its formats.
pub trait Content {
    fn json(&self) -> String;
    /// Empty if not even the verdict fits in `room` bytes.
    fn markdown(&self, room: usize) -> String;
    fn html(&self) -> String;
    fn junit(&self) -> String;
}

/// That of `grapline optimize`.
struct Run<'a> {
    document: &'a document::Document,
    sections: &'a [Section<'a>],
}

impl Content for Run<'_> {
    fn json(&self) -> String {
        human::json(self.document)
    }

    fn markdown(&self, room: usize) -> String {
        markdown::render(self.document, self.sections, room)
    }

    fn html(&self) -> String {
        html::render(self.document, self.sections)
    }

    fn junit(&self) -> String {
        let document::Document { input, seconds, exit_code, error, warnings, .. } = self.document;
        let (name, problems) = (input.path.clone().unwrap_or_default(), Vec::from_iter(error.clone()));
        junit::render("optimize", &[junit::Case { name, seconds: *seconds, exit_code: *exit_code, problems, warnings }])
    }
}
