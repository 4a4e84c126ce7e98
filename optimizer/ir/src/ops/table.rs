//! The ops of stock TensorFlow. A signature is decoded when it is first asked for.

use std::{ffi::CStr, ops::Range, sync::OnceLock};

use grapline_proto::pb;
use prost::Message;

use super::Signature;

include!(concat!(env!("OUT_DIR"), "/ops.rs"));

static DEFINITIONS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/ops.bin"));
static SIGNATURES: [OnceLock<Box<Signature>>; COUNT] = [const { OnceLock::new() }; COUNT];

impl Op {
    /// The version of TensorFlow that the op table was generated from.
    pub const TENSORFLOW_VERSION: &CStr = VERSION;

    /// Every op but `Other`, sorted by name.
    pub fn all() -> &'static [Op] {
        &ALL
    }

    pub fn from_name(name: &str) -> Option<Op> {
        ALL.binary_search_by(|op| op.name().cmp(name)).ok().map(|index| ALL[index])
    }

    /// Empty for `Other`, whose name is in the [`Operation`](super::Operation).
    pub fn name(self) -> &'static str {
        self.span(&NAME_ENDS).map_or("", |span| &NAMES[span])
    }

    /// The encoded `OpDef`.
    pub fn definition(self) -> Option<&'static [u8]> {
        Some(&DEFINITIONS[self.span(&DEFINITION_ENDS)?])
    }

    #[inline]
    pub fn signature(self) -> Option<&'static Signature> {
        Some(SIGNATURES.get(self as usize)?.get_or_init(|| {
            let definition = pb::OpDef::decode(self.definition().unwrap_or_default());
            Box::new(Signature::of_stock_op(self, definition.expect("the build script encoded it")))
        }))
    }

    fn span(self, ends: &[u32]) -> Option<Range<usize>> {
        let end = *ends.get(self as usize + 1)?;
        Some(ends[self as usize] as usize..end as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_op_is_found_by_its_name_and_has_a_signature() {
        assert_eq!(Op::all().len(), 1801);
        for &op in Op::all() {
            assert_eq!(Op::from_name(op.name()), Some(op));
            assert_eq!(op.signature().unwrap().definition().name, op.name());
        }
        assert_eq!(Op::from_name("Other"), None);
        assert!(Op::Other.signature().is_none());
    }
}
