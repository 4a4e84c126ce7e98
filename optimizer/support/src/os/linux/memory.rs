//! How much memory this process may have, and in what pages.

use std::fs;

use rustix::process::{Resource, getrlimit};

/// The lowest of `ulimit -v`, `ulimit -d` and a container's limit, if there is any.
pub fn memory_cap() -> Option<usize> {
    let of_container = fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    let caps = [getrlimit(Resource::As).current, getrlimit(Resource::Data).current, of_container];
    caps.into_iter().flatten().min()?.try_into().ok()
}

/// Keeps transparent huge pages off the `length` bytes of the heap from `start` on. A small model touches little of each
/// huge page, and the kernel takes longer to clear them than the whole job does.
#[allow(unsafe_code)]
pub fn use_small_pages(start: *const u8, length: usize) {
    let start = start.map_addr(|address| address & !(rustix::param::page_size() - 1));
    // SAFETY: this advice changes no memory's contents or protection, and fails for a range that is not mapped.
    let _ = unsafe { rustix::mm::madvise(start.cast_mut().cast(), length, rustix::mm::Advice::LinuxNoHugepage) };
}
