//! What kinds of node a graph has or has had, so that a search for any other kind costs nothing.

use super::{Graph, Node, NodeId};
use crate::{Op, Operation};

#[derive(Debug, Clone, Default)]
pub(super) struct Census {
    /// Each once.
    ops: Vec<Op>,
    is_listed: [u64; (Op::Other as usize + 1).div_ceil(64)],
    pub has_marks: bool,
    names_functions: bool,
}

impl Census {
    #[inline]
    pub fn count(&mut self, operation: &Operation) {
        let op = operation.op();
        let (word, bit) = (&mut self.is_listed[op as usize / 64], 1 << (op as usize % 64));
        if *word & bit == 0 {
            *word |= bit;
            self.ops.push(op);
        }
        self.has_marks |= operation.has_marks();
        self.names_functions |= operation.names_functions();
    }
}

impl Graph {
    /// False only if no node has such an op.
    pub fn may_have(&self, is_wanted: impl FnMut(Op) -> bool) -> bool {
        self.census.ops.iter().copied().any(is_wanted)
    }

    /// Those of [`Self::nodes`] that have such an op.
    pub fn nodes_of(&self, is_wanted: impl Fn(Op) -> bool) -> impl Iterator<Item = (NodeId, &Node)> {
        let nodes = self.may_have(&is_wanted).then(|| self.nodes());
        nodes.into_iter().flatten().filter(move |(_, node)| is_wanted(node.op()))
    }

    /// Those of [`Self::nodes`] that may name a function.
    pub fn nodes_naming_functions(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        let nodes = self.census.names_functions.then(|| self.nodes());
        nodes.into_iter().flatten().filter(|(_, node)| node.names_functions())
    }
}
