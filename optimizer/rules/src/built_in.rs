//! A rule that a build script compiled.

use std::sync::OnceLock;

use grapline_ir::{CustomOps, NodeId};
use grapline_rewrite::{Editor, Matcher, Miss, Patch};

use crate::link::{Linked, Origin};

/// It is decoded when a graph first has one of its root ops.
#[derive(Debug)]
pub struct BuiltIn {
    encoded: &'static [u8],
    linked: OnceLock<Linked>,
}

impl BuiltIn {
    pub const fn new(encoded: &'static [u8]) -> Self {
        Self { encoded, linked: OnceLock::new() }
    }

    #[inline]
    fn linked(&self) -> &Linked {
        self.linked.get_or_init(|| {
            let rule = postcard::from_bytes(self.encoded).expect("the build script encoded it");
            Linked::new(rule, &CustomOps::default(), Origin::BuiltIn)
        })
    }
}

impl Matcher for BuiltIn {
    fn may_match(&self, graph: &Editor, root: NodeId) -> bool {
        self.linked().may_match(graph, root)
    }

    fn propose(&'static self, graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
        self.linked().propose(graph, root)
    }
}
