//! How much memory this process may have.

use std::fs;

use rustix::process::{Resource, getrlimit};

/// The lowest of `ulimit -v`, `ulimit -d` and a container's limit, if there is any.
pub fn memory_cap() -> Option<usize> {
    let of_container = fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    let caps = [getrlimit(Resource::As).current, getrlimit(Resource::Data).current, of_container];
    caps.into_iter().flatten().min()?.try_into().ok()
}
