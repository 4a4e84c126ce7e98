//! How much memory this process may have.

use std::fs;

use rustix::process::{Resource, getrlimit};

/// The lowest of `ulimit -v`, `ulimit -d` and a container's limit, if there is any.
pub fn memory_cap() -> Option<usize> {
    let of_container = fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    let caps = [getrlimit(Resource::As).current, getrlimit(Resource::Data).current, of_container];
    caps.into_iter().flatten().min()?.try_into().ok()
}

/// How much memory new work can take without swapping, within the [cap](memory_cap).
pub fn available_memory() -> Option<usize> {
    let info = fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = info.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.split_whitespace().next())?;
    Some(kibibytes.parse::<usize>().ok()?.saturating_mul(1024).min(memory_cap().unwrap_or(usize::MAX)))
}
