//! Keeps rewrites from bloating a model with new constants, and from taking for ever to compute them.

use std::cell::Cell;

use grapline_ir::{Graph, Node, NodeId, Program};

use crate::Editor;

/// The most that one rewrite may add, beyond what it frees.
const PER_REWRITE: usize = 32 << 10;
/// All rewrites together may add this much, and an eighth of the model's size.
pub(crate) const PER_MODEL: usize = 256 << 10;
/// A constant of up to this size may be copied into each loop or function that reads it.
pub const COPIED_BYTES: usize = 1 << 10;
/// From this many elements on, a constant of a narrow type is taken for a compressed weight, and is not widened.
pub const WEIGHT_FROM: usize = 1024;
/// How far behind a root to look for nodes that go with it.
pub(crate) const MAX_REMOVED_NODES: usize = 64;

/// All folding together may take this many scalar operations, and `WORK_PER_BYTE` for each byte of the model.
const WORK: u64 = 1 << 34;
const WORK_PER_BYTE: u64 = 1 << 10;
/// An op may always take this many, so that sizes still fold once the rest is spent.
pub(crate) const SMALL_WORK: u64 = 1 << 12;

/// What rewrites may still cost.
#[derive(Debug, Clone)]
pub(crate) struct Budget {
    bytes: usize,
    /// Rules only read the graph, and one that declines has worked too.
    pub work: Cell<u64>,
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

    pub(crate) fn refund(&mut self, removed: &Node) {
        self.bytes += stored_size(removed);
    }

    pub(crate) fn settle(&mut self, added: usize, freed: usize) {
        self.bytes = self.bytes.saturating_sub(added.saturating_sub(freed));
    }
}

/// About what a node takes in a file. Its name stands there once more for a reader.
pub fn stored_size(node: &Node) -> usize {
    32 + 2 * node.name().len() + node.constant().map_or(0, |value| value.stored_size())
}

pub(crate) fn size_of_graph(graph: &Graph) -> usize {
    graph.nodes().map(|(_, node)| stored_size(node)).sum()
}

pub(crate) fn room_after(editor: &Editor, removed: &[NodeId]) -> usize {
    freed_by(editor, removed) + editor.budget.bytes.min(PER_REWRITE)
}

pub(crate) fn freed_by(editor: &Editor, removed: &[NodeId]) -> usize {
    removed.iter().map(|&id| stored_size(&editor[id])).sum()
}
