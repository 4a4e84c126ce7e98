//! Where a report goes, checked before any work is spent.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use grapline_support::{OutputFile, paths};

use crate::Content;

/// GitHub drops a step summary that is larger.
const MAX_STEP_SUMMARY: u64 = 1 << 20;

pub struct ReportFile {
    path: PathBuf,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Json,
    Markdown,
    /// Markdown, appended to the file.
    StepSummary,
    Html,
    JUnit,
}

impl ReportFile {
    /// `step_summary` is the value of `GITHUB_STEP_SUMMARY`.
    pub fn new(path: &Path, step_summary: Option<&Path>) -> Result<Self, String> {
        let check = || {
            let kind = kind(path, step_summary)?;
            match OutputFile::of(path)? {
                OutputFile::File(real) if kind == Kind::StepSummary && real.exists() => append_to(path).map(drop)?,
                file => file.check()?,
            }
            Ok(Self { path: path.to_owned(), kind })
        };
        check().map_err(|error| write_error(path, &error))
    }

    pub fn write(&self, content: &dyn Content) -> Result<(), String> {
        let replace = |text: String| OutputFile::of(&self.path)?.write(|file| file.write_all(text.as_bytes()));
        let outcome = match self.kind {
            Kind::Json => replace(content.json()),
            Kind::Markdown => replace(content.markdown(usize::MAX)),
            Kind::Html => replace(content.html()),
            Kind::JUnit => replace(content.junit()),
            Kind::StepSummary => append_to(&self.path).and_then(|mut file| {
                let used = file.metadata()?.len();
                // The existing text may end in the middle of a line or a table.
                let gap = if used == 0 { "" } else { "\n\n" };
                let room = MAX_STEP_SUMMARY.saturating_sub(used + gap.len() as u64) as usize;
                match content.markdown(room) {
                    text if text.is_empty() => Err(io::Error::other("it is at GitHub's limit of 1 MiB already")),
                    text => file.write_all(format!("{gap}{text}").as_bytes()),
                }
            }),
        };
        outcome.map_err(|error| write_error(&self.path, &error))
    }
}

fn kind(path: &Path, step_summary: Option<&Path>) -> io::Result<Kind> {
    // Inside a container, the summary file may be mounted without `GITHUB_STEP_SUMMARY` being set.
    let is_text = || match path.metadata() {
        Ok(file) if file.is_file() => file.len() <= MAX_STEP_SUMMARY && fs::read_to_string(path).is_ok(),
        other => other.is_ok(),
    };
    match path.extension().map(|extension| extension.to_string_lossy().to_ascii_lowercase()).as_deref() {
        _ if paths::is_url(path) => Err(io::Error::other("only models go to a bucket; give a local file")),
        _ if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) => {
            Err(io::Error::other("it names a folder; give a file whose name ends in .json, .md, .html or .xml"))
        }
        _ if step_summary.is_some_and(|summary| OutputFile::real_path(summary) == OutputFile::real_path(path)) => {
            Ok(Kind::StepSummary)
        }
        Some("json") => Ok(Kind::Json),
        Some("md" | "markdown") => Ok(Kind::Markdown),
        Some("html" | "htm") => Ok(Kind::Html),
        Some("xml") => Ok(Kind::JUnit),
        None if is_text() => Ok(Kind::StepSummary),
        _ => Err(io::Error::other(
            "its format is unknown; end the name in .json, .md, .html or .xml, or give $GITHUB_STEP_SUMMARY",
        )),
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

fn write_error(path: &Path, error: &io::Error) -> String {
    format!("cannot write the report {}: {error}", paths::without_credentials(&path.to_string_lossy()))
}
