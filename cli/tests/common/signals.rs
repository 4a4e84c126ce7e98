//! Interrupts runs with signals.

use std::{
    os::unix::process::ExitStatusExt,
    process::{Command, ExitStatus, Stdio},
    thread,
    time::Instant,
};

use rustix::process::{Pid, Signal, kill_process};

/// Runs `command` once to its end, and then `count` times with a signal at a seeded share of the time that took.
/// `check` is called after each run, and must hold wherever the signal lands.
pub fn at_random_moments(command: &mut Command, count: usize, mut check: impl FnMut(ExitStatus)) {
    let (mut rng, started) = (fastrand::Rng::with_seed(0), Instant::now());
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    let whole = started.elapsed();
    assert!(status.success());
    check(status);
    for signal in [Signal::INT, Signal::KILL, Signal::TERM].into_iter().cycle().take(count) {
        let mut child = command.spawn().unwrap();
        thread::sleep(whole.mul_f64(rng.f64()));
        kill_process(Pid::from_child(&child), signal).unwrap();
        let status = child.wait().unwrap();
        assert!(status.success() || status.signal() == Some(signal.as_raw()), "{status}");
        check(status);
    }
}
