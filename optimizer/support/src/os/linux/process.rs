//! The child process, as its parent sees it.

use std::{
    ffi::OsStr,
    io::{self, ErrorKind},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    path::Path,
    process::{Child, Command, ExitStatus},
    time::{Duration, Instant},
};

use bytes::Bytes;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use serde::{Serialize, de::DeserializeOwned};

use super::{Channel, Shared};

/// How often to poll whether the child is alive. Its socket closes on exit, unless a forked process holds it open.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Dropping it kills the child and its process group. Error messages refer to the plugin as "it".
pub struct Process {
    child: Child,
    channel: Channel,
    ending: Option<ExitStatus>,
}

impl Process {
    /// The channel is the child's standard input. What it prints goes to our standard error.
    pub fn start(executable: &Path, arguments: &[&OsStr]) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL_INTERVAL))?;
        let child =
            Command::new(executable).args(arguments).stdin(OwnedFd::from(theirs)).stdout(io::stderr()).spawn()?;
        Ok(Self { child, channel: Channel(ours), ending: None })
    }

    pub fn send(&mut self, message: &impl Serialize, attachments: &[Shared]) -> Result<(), String> {
        self.channel.send(message, attachments).map_err(|error| self.explain(&error))
    }

    /// A message, and its attachment if it has one.
    pub fn receive<T: DeserializeOwned>(&mut self, timeout: Duration) -> Result<(T, Bytes), String> {
        let started = Instant::now();
        loop {
            let had_ended = self.has_ended().unwrap_or(true);
            let received = self.channel.receive().and_then(|(message, attachments)| {
                Ok((message, attachments.first().map(Shared::bytes).transpose()?.unwrap_or_default()))
            });
            match received {
                Err(error) if error.kind() == ErrorKind::WouldBlock && !had_ended => {}
                received => return received.map_err(|error| self.explain(&error)),
            }
            if started.elapsed() >= timeout {
                return Err(format!("it timed out after {timeout:?}; allow it more with --plugin-timeout"));
            }
        }
    }

    /// Does not reap the child, so that its pid cannot be reused. Fails once it is reaped.
    fn has_ended(&self) -> rustix::io::Result<bool> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Ok(waitid(WaitId::Pid(Pid::from_child(&self.child)), options)?.is_some())
    }

    fn end(&mut self) -> Option<ExitStatus> {
        if self.ending.is_none() && self.has_ended().is_ok() {
            // Either fails only if there is nothing left to kill.
            let _ = (kill_process_group(Pid::from_child(&self.child), Signal::KILL), self.child.kill());
            self.ending = self.child.wait().ok();
        }
        self.ending
    }

    fn explain(&mut self, error: &io::Error) -> String {
        use ErrorKind::*;
        if !matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset | WouldBlock) {
            return format!("communication with its process failed: {error}");
        }
        let ending = self.end();
        match ending.map(|status| (status.code(), status.signal())) {
            Some((Some(code), _)) => format!("it exited with code {code}"),
            Some((_, Some(signal))) if signal == Signal::KILL.as_raw() => {
                "it was killed (SIGKILL), perhaps because it ran out of memory, or it closed its channel".to_owned()
            }
            _ => ending
                .map_or_else(|| "it ended".to_owned(), |status| format!("it crashed with {status}").replace(": ", " ")),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
