//! Defers terminating signals while the process has something to clean up.

use std::{
    ffi::c_int,
    io, mem, ptr,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicI32, Ordering},
    },
};

use libc::{SIG_DFL, SIGHUP, SIGINT, SIGTERM, SIGXFSZ, sighandler_t};

static PENDING: AtomicI32 = AtomicI32::new(0);
static HOLDERS: Mutex<usize> = Mutex::new(0);

/// A signal that arrives while any of these exists terminates the process when the last is dropped. Signals that the
/// program ignores or handles itself are not affected.
pub struct HeldSignals(());

impl HeldSignals {
    pub fn begin() -> Self {
        let mut holders = HOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        *holders += 1;
        replace_handlers(SIG_DFL, note as *const () as sighandler_t);
        Self(())
    }

    /// Fails if a signal is pending, so that long work can stop early.
    pub fn check(&self) -> io::Result<()> {
        match PENDING.load(Ordering::SeqCst) {
            0 => Ok(()),
            _ => Err(io::Error::other("the run was interrupted")),
        }
    }
}

impl Drop for HeldSignals {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        let mut holders = HOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        *holders -= 1;
        if *holders == 0 {
            replace_handlers(note as *const () as sighandler_t, SIG_DFL);
            if let signal @ 1.. = PENDING.swap(0, Ordering::SeqCst) {
                // SAFETY: the call touches no memory.
                unsafe { libc::raise(signal) };
            }
        }
    }
}

extern "C" fn note(signal: c_int) {
    PENDING.store(signal, Ordering::SeqCst);
}

#[allow(unsafe_code)]
fn replace_handlers(old: sighandler_t, new: sighandler_t) {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGXFSZ] {
        // SAFETY: zeros are a valid `sigaction`, and the only handler that is set does nothing but an atomic store.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            if libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == old {
                (action.sa_sigaction, action.sa_flags) = (new, libc::SA_RESTART);
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }
}
