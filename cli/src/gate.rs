//! The flags of `grapline optimize` that decide whether the result is written.

use std::io;

use grapline_optimizer::{Destination, Model, Written};

use crate::{failure::Failure, progress::Progress, terminal};

#[derive(clap::Args)]
#[command(next_help_heading = "CI")]
pub struct Gate {
    /// Do all but write the model; -o is then optional
    #[arg(long)]
    dry_run: bool,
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
    pub fn write(&self, model: &Model, destination: &Destination, progress: &Progress) -> Result<Written, Failure> {
        progress.show(|| "writing".to_owned());
        if self.dry_run || self.deny_warnings {
            // Writing has warnings of its own.
            let rehearsed = model.rehearse(destination, &mut io::sink())?;
            if self.dry_run || !rehearsed.warnings.is_empty() {
                progress.warn(&rehearsed.warnings);
                return self.check_warnings().map(|()| rehearsed);
            }
            self.check_warnings()?;
        }
        let written = model.write(destination)?;
        progress.warn(&written.warnings);
        Ok(written)
    }

    pub fn print_ending(&self) {
        if self.dry_run {
            terminal::to_stderr("\nNo model was written, as --dry-run says.\n");
        }
    }
}
