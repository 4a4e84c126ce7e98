//! A summary of the ops that a graph has ever contained, so that searching for any other op is free.

use super::{Graph, Node, NodeId};
use crate::{Op, Operation};

#[derive(Debug, Clone, Default)]
pub(super) struct OpSet {
    /// Without duplicates.
    ops: Vec<Op>,
    is_listed: [u64; (Op::Other as usize + 1).div_ceil(64)],
    pub has_internal_attrs: bool,
    names_functions: bool,
}

impl OpSet {
    #[inline]
    pub fn insert(&mut self, operation: &Operation) {
        let op = operation.op();
        let (word, bit) = (&mut self.is_listed[op as usize / 64], 1 << (op as usize % 64));
        if *word & bit == 0 {
            *word |= bit;
            self.ops.push(op);
        }
        self.has_internal_attrs |= operation.has_internal_attrs();
        self.names_functions |= operation.names_functions();
    }
}

impl Graph {
    /// Whether a node with a matching op may exist. It may be true after the last one is removed.
    pub fn may_have(&self, is_wanted: impl FnMut(Op) -> bool) -> bool {
        self.op_set.ops.iter().copied().any(is_wanted)
    }

    /// The [`Self::nodes`] whose op satisfies `is_wanted`.
    pub fn nodes_of(&self, is_wanted: impl Fn(Op) -> bool) -> impl Iterator<Item = (NodeId, &Node)> {
        let nodes = self.may_have(&is_wanted).then(|| self.nodes());
        nodes.into_iter().flatten().filter(move |(_, node)| is_wanted(node.op()))
    }

    /// The [`Self::nodes`] that may refer to a function.
    pub fn nodes_naming_functions(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        let nodes = self.op_set.names_functions.then(|| self.nodes());
        nodes.into_iter().flatten().filter(|(_, node)| node.names_functions())
    }
}
