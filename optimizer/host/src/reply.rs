//! From the bytes that a plugin returns to what the parent needs of them. Weights that it has already are left out.

use std::{borrow::Cow, fs, io, ops::Range};

use grapline_optimizer::{
    ir::field::{graph, node},
    plugin::{os::Shared, protocol::Reply},
    proto::wire::{self, Field, WireError},
};
use rustc_hash::FxHashMap;

/// A smaller attr is not worth leaving out.
const LARGE: usize = 4096;

/// `result` is `None` if the plugin said that it had nothing to do.
pub fn of(input: &[u8], result: Option<&[u8]>) -> io::Result<(Reply, Option<Shared>)> {
    let Some(result) = result.filter(|&result| result != input) else { return Ok((Reply::Unchanged, None)) };
    let mut omitted = Vec::new();
    // The parent says what is wrong with bytes that are no graph.
    let pieces = slim(input, result, &mut omitted).unwrap_or_else(|_| vec![result.into()]);
    Ok((Reply::Rewritten { omitted, memory: memory() }, Some(Shared::new(&pieces)?)))
}

fn slim<'a>(
    input: &[u8],
    result: &'a [u8],
    omitted: &mut Vec<(String, String)>,
) -> Result<Vec<Cow<'a, [u8]>>, WireError> {
    let mut given = FxHashMap::default();
    for whole in nodes(input)?.into_iter().filter(|whole| whole.raw.len() >= LARGE) {
        given.insert(text_in(whole.bytes()?, node::NAME)?, whole.bytes()?);
    }
    let mut pieces = Vec::new();
    for whole in nodes(result)? {
        let message = whole.bytes()?;
        let name = text_in(message, node::NAME)?;
        let Some(&before) = given.get(name) else {
            pieces.push(whole.raw.into());
            continue;
        };
        let mut kept = Vec::new();
        for field in wire::fields(message) {
            let field = field?;
            let is_large_attr = field.number == node::ATTR && field.raw.len() >= LARGE;
            if is_large_attr && wire::fields(before).flatten().any(|old| old.raw == field.raw) {
                omitted.push((name.to_owned(), text_in(field.bytes()?, 1)?.to_owned()));
            } else {
                kept.push(Cow::Borrowed(field.raw));
            }
        }
        let mut header = Vec::new();
        wire::put_header(&mut header, graph::NODE, kept.iter().map(|field| field.len()).sum());
        pieces.extend([header.into()].into_iter().chain(kept));
    }
    Ok(pieces)
}

fn nodes(message: &[u8]) -> Result<Vec<Field<'_>>, WireError> {
    wire::fields(message).filter(|field| field.map_or(true, |field| field.number == graph::NODE)).collect()
}

fn text_in(message: &[u8], number: u32) -> Result<&str, WireError> {
    wire::fields(message).flatten().filter(|field| field.number == number).last().map_or(Ok(""), |field| field.text())
}

fn memory() -> Vec<Range<u64>> {
    let range = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
    };
    String::from_utf8_lossy(&fs::read("/proc/self/maps").unwrap_or_default()).lines().filter_map(range).collect()
}
