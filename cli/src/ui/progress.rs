//! A progress spinner that shows the current step.

use std::{
    io::{self, IsTerminal},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use grapline_optimizer::{Event, JobEvent};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::ui::terminal;

/// Shorter runs show no spinner, to avoid flicker.
const NOTICEABLE: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

/// Erases its line when dropped.
pub struct Progress(Option<Spinner>);

struct Spinner {
    bar: ProgressBar,
    /// Dropping it ends the ticker.
    alive: Sender<()>,
    ticker: JoinHandle<()>,
}

impl Progress {
    pub fn start(is_quiet: bool) -> Self {
        Self((!is_quiet && io::stderr().is_terminal()).then(Spinner::start).flatten())
    }

    /// Warnings are printed above the line.
    pub fn observe(&self, event: JobEvent) {
        match (event, &self.0) {
            (JobEvent::Warning(warning), Some(spinner)) => spinner.bar.suspend(|| terminal::warning(warning)),
            (JobEvent::Warning(warning), None) => terminal::warning(warning),
            (JobEvent::Started(phase), Some(spinner)) => spinner.bar.set_message(phase.to_string()),
            (JobEvent::Pipeline(Event::PassStarted { round, pass, .. }), Some(spinner)) => {
                spinner.bar.set_message(terminal::escape(&format!("round {round}: {pass}")));
            }
            _ => {}
        }
    }
}

impl Spinner {
    fn start() -> Option<Self> {
        let bar =
            ProgressBar::hidden().with_style(ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").ok()?);
        let (ticked, (alive, ended)) = (bar.clone(), mpsc::channel());
        let lasts = move |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        let tick = move || {
            if lasts(NOTICEABLE) {
                ticked.set_draw_target(ProgressDrawTarget::stderr());
                while lasts(TICK) {
                    ticked.tick();
                }
            }
        };
        Some(Self { bar, alive, ticker: thread::Builder::new().spawn(tick).ok()? })
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(Spinner { bar, alive, ticker }) = self.0.take() {
            drop(alive);
            let _ = ticker.join();
            bar.finish_and_clear();
        }
    }
}
