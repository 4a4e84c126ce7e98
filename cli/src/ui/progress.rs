//! A progress spinner that shows the current step.

use std::{
    io::{self, IsTerminal},
    sync::{
        Mutex,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use grapline_optimizer::{Event, JobEvent};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::ui::terminal;

/// Shorter runs show no spinner, to avoid flicker.
const NOTICEABLE: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

/// Between the lines that a log gets of a long transfer.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

/// Erases its line when dropped.
pub struct Progress {
    spinner: Option<Spinner>,
    /// Without a terminal: when the last line was logged.
    logged: Option<Mutex<Instant>>,
}

struct Spinner {
    bar: ProgressBar,
    /// Dropping it ends the ticker.
    alive: Sender<()>,
    ticker: JoinHandle<()>,
}

impl Progress {
    pub fn start(is_quiet: bool) -> Self {
        let spinner = (!is_quiet && io::stderr().is_terminal()).then(Spinner::start).flatten();
        Self { logged: (!is_quiet && spinner.is_none()).then(|| Instant::now().into()), spinner }
    }

    pub fn observe(&self, event: JobEvent) {
        match event {
            JobEvent::Warning(warning) => self.above(|| terminal::warning(warning)),
            JobEvent::Started(phase) => self.show(|| phase.to_string()),
            JobEvent::Pipeline(Event::PassStarted { round, pass, .. }) => {
                self.show(|| format!("round {round}: {pass}"))
            }
            JobEvent::Transfer(transfer) => {
                self.show(|| transfer.to_string());
                if let Some(mut logged) =
                    self.logged.as_ref().and_then(|it| it.lock().ok()).filter(|it| it.elapsed() > LOG_INTERVAL)
                {
                    terminal::to_stderr(&format!("{}\n", terminal::escape(&transfer.to_string())));
                    *logged = Instant::now();
                }
            }
            _ => {}
        }
    }

    pub fn show(&self, message: impl FnOnce() -> String) {
        if let Some(spinner) = &self.spinner {
            spinner.bar.set_message(terminal::escape(&message()));
        }
    }

    /// What `print` prints goes above the spinner's line.
    pub fn above(&self, print: impl FnOnce()) {
        match &self.spinner {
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
        if let Some(Spinner { bar, alive, ticker }) = self.spinner.take() {
            drop(alive);
            let _ = ticker.join();
            bar.finish_and_clear();
        }
    }
}
