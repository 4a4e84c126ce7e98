//! The ops of stock TensorFlow. A signature is decoded when it is first asked for.

use std::{ffi::CStr, ops::Range, sync::OnceLock};

use grapline_proto::pb;
use prost::Message;

use super::Signature;

include!(concat!(env!("OUT_DIR"), "/ops.rs"));

static DEFINITIONS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/ops.bin"));
static SIGNATURES: [OnceLock<Box<Signature>>; COUNT] = [const { OnceLock::new() }; COUNT];

impl Op {
    /// That of the TensorFlow whose ops these are.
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

    #[inline]
    pub fn is_placeholder(self) -> bool {
        matches!(self, Op::Placeholder | Op::PlaceholderV2 | Op::PlaceholderWithDefault)
    }

    /// Declares a reference variable or a resource variable.
    #[inline]
    pub fn is_variable(self) -> bool {
        matches!(self, Op::Variable | Op::VariableV2 | Op::VarHandleOp)
    }

    /// Sends its input to one output, and leaves the others dead.
    #[inline]
    pub fn is_switch(self) -> bool {
        matches!(self, Op::Switch | Op::RefSwitch | Op::_SwitchN)
    }

    /// Runs when any one data input is alive.
    #[inline]
    pub fn is_merge(self) -> bool {
        matches!(self, Op::Merge | Op::RefMerge | Op::_XlaMerge)
    }

    #[inline]
    pub fn is_enter(self) -> bool {
        matches!(self, Op::Enter | Op::RefEnter)
    }

    #[inline]
    pub fn is_exit(self) -> bool {
        matches!(self, Op::Exit | Op::RefExit)
    }

    #[inline]
    pub fn is_next_iteration(self) -> bool {
        matches!(self, Op::NextIteration | Op::RefNextIteration)
    }

    /// Part of first-generation control flow: it decides where, how often or whether its readers run.
    #[inline]
    pub fn is_control_flow(self) -> bool {
        self.is_switch()
            || self.is_merge()
            || self.is_enter()
            || self.is_exit()
            || self.is_next_iteration()
            || matches!(self, Op::LoopCond | Op::ControlTrigger)
    }

    /// Does nothing but run the functions that its attrs name.
    #[inline]
    pub fn is_call(self) -> bool {
        use Op::*;
        matches!(self, PartitionedCall | StatefulPartitionedCall | If | StatelessIf | Case | StatelessCase)
            || matches!(self, While | StatelessWhile)
    }

    /// Overwrites the buffer of its first input, though that is no reference.
    #[inline]
    pub fn writes_in_place(self) -> bool {
        matches!(self, Op::InplaceAdd | Op::InplaceSub | Op::InplaceUpdate | Op::_ParallelConcatUpdate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_op_is_found_by_its_name_and_has_a_signature() {
        assert_eq!(Op::all().len(), 1909);
        for &op in Op::all() {
            assert_eq!(Op::from_name(op.name()), Some(op));
            assert_eq!(op.signature().unwrap().definition().name, op.name());
        }
        assert_eq!(Op::from_name("Other"), None);
        assert!(Op::Other.signature().is_none());
    }
}
