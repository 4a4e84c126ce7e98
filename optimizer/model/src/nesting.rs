//! Tells a binary message that is nested too deeply from one that is damaged. prost refuses both alike.

use grapline_proto::wire;

/// As in protobuf's own parsers.
const MAX_DEPTH: usize = 100;

pub(super) fn excess(message: &[u8]) -> Option<String> {
    let mut open = vec![wire::fields(message)];
    while open.len() <= MAX_DEPTH {
        match open.last_mut()?.next() {
            Some(Ok(field)) => open.extend(field.bytes().map(wire::fields)),
            _ => drop(open.pop()),
        }
    }
    Some(format!("its messages nest past the limit of {MAX_DEPTH} levels, which TensorFlow has too"))
}
