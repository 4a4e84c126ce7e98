//! The flags of `grapline optimize` that decide what is written, and whether.

use std::{io, path::PathBuf};

use grapline_optimizer::{Destination, Model, Written};
use grapline_report::Digest;

use crate::{failure::Failure, inputs, progress::Progress, reports::Reports, terminal};

#[derive(clap::Args)]
#[command(next_help_heading = "CI")]
pub struct Gate {
    /// Write an account of the run, however it ends: NAME.json, NAME.md, NAME.html or $GITHUB_STEP_SUMMARY. May be repeated
    #[arg(long, value_name = "FILE", conflicts_with = "print_config")]
    pub report: Vec<PathBuf>,
    /// Do all but write the model; -o is then optional
    #[arg(long)]
    pub dry_run: bool,
    /// After any warning, write no model and exit with 1
    #[arg(long)]
    deny_warnings: bool,
}

impl Gate {
    pub fn check_warnings(&self) -> Result<(), Failure> {
        let count = if self.deny_warnings { terminal::warnings_so_far().len() } else { 0 };
        let warnings = match count {
            0 => return Ok(()),
            1 => "a warning".to_owned(),
            _ => format!("{count} warnings"),
        };
        Err(Failure::Finding(format!("--deny-warnings is given, and the run had {warnings}. No model was written")))
    }

    /// The last step of a run.
    pub fn write(
        &self,
        model: &Model,
        destination: &Destination,
        progress: &Progress,
        reports: &mut Reports,
    ) -> Result<Written, Failure> {
        progress.show(|| "writing".to_owned());
        inputs::check_unchanged()?;
        // Writing has warnings of its own, and a report has the hash of what may never be in a file.
        if self.dry_run || self.deny_warnings || reports.is_wanted() {
            let mut digest = Digest::default();
            let out: &mut dyn io::Write = if reports.is_wanted() { &mut digest } else { &mut io::sink() };
            let rehearsed = model.rehearse(destination, out)?;
            reports.note(|record| record.measured(destination.format(), rehearsed.bytes, digest));
            if self.dry_run || self.deny_warnings {
                progress.warn(&rehearsed.warnings);
                self.check_warnings()?;
            }
            if self.dry_run {
                return inputs::check_unchanged().map(|()| rehearsed).map_err(Failure::from);
            }
        }
        let written = model.write(destination)?;
        reports.note(|record| record.written(&written.notes));
        progress.warn(&written.warnings);
        Ok(written)
    }

    pub fn print_ending(&self) {
        if self.dry_run {
            terminal::to_stderr("\nNo model was written, as --dry-run says.\n");
        }
    }
}
