//! Builds the reply to the parent from the bytes that a plugin returns.

use std::{fs, io, ops::Range};

use grapline_pipeline::plugin::{protocol::Reply, reply::slim};
use grapline_support::os::Shared;

/// `result` is `None` if the plugin said that it had nothing to do.
pub fn of(input: &[u8], result: Option<&[u8]>) -> io::Result<(Reply, Option<Shared>)> {
    let Some(result) = result.filter(|&result| result != input) else { return Ok((Reply::Unchanged, None)) };
    let (pieces, omitted) = slim(input, result);
    Ok((Reply::Rewritten { omitted, memory: memory() }, Some(Shared::new(&pieces)?)))
}

fn memory() -> Vec<Range<u64>> {
    let range = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
    };
    String::from_utf8_lossy(&fs::read("/proc/self/maps").unwrap_or_default()).lines().filter_map(range).collect()
}
