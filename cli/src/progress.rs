//! A line that says what long work is busy with.

use std::{
    io::{self, IsTerminal},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::terminal;

/// Quicker work shows nothing, so that nothing flickers.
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

    pub fn show(&self, activity: impl FnOnce() -> String) {
        if let Some(spinner) = &self.0 {
            spinner.bar.set_message(terminal::escape(&activity()));
        }
    }

    /// Prints warnings above the line.
    pub fn warn(&self, warnings: &[String]) {
        self.suspend(|| warnings.iter().for_each(|warning| terminal::warning(warning)));
    }

    /// Takes the line away while `print` runs.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        match &self.0 {
            Some(spinner) => spinner.bar.suspend(print),
            None => print(),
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
