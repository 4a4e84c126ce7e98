//! Turns the SIGBUS of a truncated mapped file into an error that can be reported.

use std::{
    ffi::{c_int, c_void},
    mem, ptr,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

static HAS_LOST_PAGES: AtomicBool = AtomicBool::new(false);
static PAGE_SIZE: AtomicUsize = AtomicUsize::new(0);

/// From now on, a page that a file no longer has reads as zeros. Ask [`has_lost_pages`] before trusting any result.
#[allow(unsafe_code)]
pub fn survive_truncation() {
    PAGE_SIZE.store(rustix::param::page_size(), Ordering::SeqCst);
    // SAFETY: zeros are a valid `sigaction`, and the handler makes only system calls and atomic accesses.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (fill_page as *const () as usize, libc::SA_SIGINFO | libc::SA_ONSTACK);
        libc::sigaction(libc::SIGBUS, &action, ptr::null_mut());
    }
}

pub fn has_lost_pages() -> bool {
    HAS_LOST_PAGES.load(Ordering::SeqCst)
}

#[allow(unsafe_code)]
extern "C" fn fill_page(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let size = PAGE_SIZE.load(Ordering::SeqCst);
    // SAFETY: the kernel passes a valid `info`. With this code, its address lies in a page of a mapped file that has no
    // contents any more, so replacing that page takes nothing away.
    unsafe {
        if (*info).si_code == libc::BUS_ADRERR {
            HAS_LOST_PAGES.store(true, Ordering::SeqCst);
            let page = (*info).si_addr().map_addr(|address| address & !(size - 1));
            if mmap_anonymous(page, size, ProtFlags::READ, MapFlags::PRIVATE | MapFlags::FIXED).is_ok() {
                return;
            }
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
