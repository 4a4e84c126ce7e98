//! Keeps rewrites from bloating a model with new constants, and from taking for ever to compute them.

use std::cell::Cell;

use grapline_ir::{Effect, Graph, Node, NodeId, Program};
use smallvec::SmallVec;

use crate::Editor;

/// The most that one rewrite may add, beyond what it frees.
const PER_REWRITE: usize = 32 << 10;
/// All rewrites together may add this much, and an eighth of the model's size.
pub(super) const PER_MODEL: usize = 256 << 10;
/// A constant of up to this size may be copied into each loop or function that reads it.
pub const COPIED_BYTES: usize = 1 << 10;
/// From this many elements on, a constant of a narrow type is taken for a compressed weight, and is not widened.
pub const WEIGHT_FROM: usize = 1024;
/// How far behind a root to look for nodes that go with it.
const DOOMED_LIMIT: usize = 64;

/// All folding together may take this many scalar operations, and `WORK_PER_BYTE` for each byte of the model.
const WORK: u64 = 1 << 34;
const WORK_PER_BYTE: u64 = 1 << 10;
/// An op may always take this many, so that sizes still fold once the rest is spent.
const SMALL_WORK: u64 = 1 << 12;

/// What rewrites may still cost.
#[derive(Debug, Clone)]
pub(crate) struct Budget {
    bytes: usize,
    /// Rules only read the graph, and one that declines has worked too.
    work: Cell<u64>,
}

impl Budget {
    pub fn of(program: &Program) -> Self {
        let size: usize = program.graphs().map(size_of_graph).sum();
        Self { bytes: PER_MODEL + size / 8, work: Cell::new(WORK + WORK_PER_BYTE * size as u64) }
    }

    pub fn without_growth() -> Self {
        Self { bytes: 0, work: Cell::new(WORK) }
    }

    pub fn is_out_of_work(&self) -> bool {
        self.work.get() == 0
    }

    pub(super) fn refund(&mut self, removed: &Node) {
        self.bytes += stored_size(removed);
    }

    pub(super) fn settle(&mut self, added: usize, freed: usize) {
        self.bytes = self.bytes.saturating_sub(added.saturating_sub(freed));
    }
}

/// About what a node takes in a file. Its name stands there once more for a reader.
pub(super) fn stored_size(node: &Node) -> usize {
    32 + 2 * node.name().len() + node.constant().map_or(0, |value| value.stored_size())
}

pub(super) fn size_of_graph(graph: &Graph) -> usize {
    graph.nodes().map(|(_, node)| stored_size(node)).sum()
}

impl Editor<'_> {
    /// The scalar operations that folding may still take.
    pub fn work_left(&self) -> u64 {
        self.budget.work.get().max(SMALL_WORK)
    }

    pub fn spend_work(&self, work: u64) {
        self.budget.work.update(|left| left.saturating_sub(work));
    }

    /// The most bytes of constants that a patch for `root` may bring, if it reads nothing.
    pub fn room_for_constants(&self, root: NodeId) -> usize {
        self.room_after(&self.doomed(root, &[]))
    }

    pub(super) fn room_after(&self, doomed: &[NodeId]) -> usize {
        self.freed_by(doomed) + self.budget.bytes.min(PER_REWRITE)
    }

    pub(super) fn freed_by(&self, doomed: &[NodeId]) -> usize {
        doomed.iter().map(|&id| stored_size(&self[id])).sum()
    }

    /// `root`, and nodes that nothing needs once the root is replaced by something that reads only `kept`.
    pub(super) fn doomed(&self, root: NodeId, kept: &[NodeId]) -> SmallVec<[NodeId; 8]> {
        let mut doomed: SmallVec<[NodeId; 8]> = [root].into_iter().collect();
        let mut next = 0;
        while let Some(&id) = doomed.get(next) {
            next += 1;
            for source in self[id].predecessors().take(DOOMED_LIMIT) {
                let node = &self[source];
                if doomed.len() < DOOMED_LIMIT
                    && self.effect(source) <= Effect::Reads
                    && !node.is_preserved()
                    && !node.op().is_control_flow()
                    && node
                        .successors()
                        .take(DOOMED_LIMIT + 1)
                        .enumerate()
                        .all(|(i, user)| i < DOOMED_LIMIT && doomed.contains(&user))
                    && !doomed.contains(&source)
                    && !kept.contains(&source)
                {
                    doomed.push(source);
                }
            }
        }
        doomed
    }
}
