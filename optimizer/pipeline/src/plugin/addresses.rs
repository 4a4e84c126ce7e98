//! Detects pointers into a plugin's process in the graph that it returns. They are valid in that process, and crash any
//! other.

use std::ops::Range;

use grapline_ir::{AttrValue, NodeId};
use grapline_model::{
    graph_def::{merge::Changes, view::View},
    same::is_same_value,
};

/// Lower addresses are too much like ordinary numbers. Position-independent programs use none.
const LOWEST: u64 = 1 << 40;
/// Freed memory is often unmapped, but lies near memory that is still mapped.
const MARGIN: u64 = 16 << 20;
/// In larger values, only aligned words are checked.
const SMALL: usize = 1 << 20;

/// An attr that may hold an address. Weights can look like one by chance.
pub(super) struct SuspectAttr {
    node: NodeId,
    attr: String,
    address: u64,
}

pub(super) fn suspects(view: &View, changes: &Changes, memory: &[Range<u64>]) -> Vec<SuspectAttr> {
    let mut found = Vec::new();
    for &(id, old) in &changes.nodes {
        for attr in changes.result[id].attrs() {
            let shown = old.and_then(|old| view.graph[old].explicit_attr(attr.name()));
            if !shown.is_some_and(|shown| is_same_value(shown, attr.value()))
                && let Some(address) = find(attr.value(), &|word| is_in(memory, word))
            {
                found.push(SuspectAttr { node: id, attr: attr.name().to_owned(), address });
            }
        }
    }
    found
}

impl SuspectAttr {
    /// Returns an error message if a second process confirms the pointer: it returned another value, or maps that
    /// address too.
    pub fn confirm(&self, first: &Changes, second: &Changes, memory: &[Range<u64>]) -> Option<String> {
        let Self { attr, address, .. } = self;
        let node = &first.result[self.node];
        let again = second.result.find(node.name()).and_then(|twin| second.result[twin].explicit_attr(attr));
        let is_stable = node.explicit_attr(attr).zip(again).is_some_and(|(a, b)| is_same_value(a, b));
        (!is_stable || is_in(memory, *address)).then(|| {
            format!(
                "it stored an address of its own process in the attr {attr:?} of node {:?} ({}), so the result \
                 differs from run to run and would crash another process",
                node.name(),
                node.op_name()
            )
        })
    }
}

#[inline]
fn is_in(memory: &[Range<u64>], word: u64) -> bool {
    (LOWEST..1 << 56).contains(&word) && {
        let next = memory.partition_point(|range| range.end.saturating_add(MARGIN) <= word);
        memory.get(next).is_some_and(|range| range.start <= word + MARGIN)
    }
}

fn find(value: &AttrValue, is_address: &impl Fn(u64) -> bool) -> Option<u64> {
    let in_ints = |ints: &[i64]| ints.iter().map(|&int| int as u64).find(|&word| is_address(word));
    let in_bytes = |bytes: &[u8]| {
        let words = bytes.array_windows().step_by(if bytes.len() > SMALL { 8 } else { 1 });
        words.map(|&word| u64::from_le_bytes(word)).find(|&word| is_address(word))
    };
    let in_string = |bytes: &bytes::Bytes| {
        let digits = bytes.split(|byte| !byte.is_ascii_hexdigit()).filter_map(|run| str::from_utf8(run).ok());
        let mut numbers = digits.flat_map(|run| [10, 16].map(|radix| u64::from_str_radix(run, radix).ok())).flatten();
        in_bytes(bytes).or_else(|| numbers.find(|&word| is_address(word)))
    };
    match value {
        AttrValue::Int(int) => in_ints(&[*int]),
        AttrValue::Ints(ints) => in_ints(ints),
        AttrValue::String(bytes) => in_string(bytes),
        AttrValue::Strings(strings) => strings.iter().find_map(in_string),
        AttrValue::Tensor(constant) => {
            let values = constant.leading_values().ok()?;
            values.bytes().map_or_else(|| values.strings()?.iter().find_map(in_string), |bytes| in_bytes(bytes))
        }
        _ => None,
    }
}
