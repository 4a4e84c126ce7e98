//! Budgets for the size of new constants, and for the work of computing them.

use std::cell::Cell;

use grapline_ir::{Graph, Node, NodeId, Program};

use crate::Editor;

/// The most bytes that one rewrite may add, beyond what it frees.
const PER_REWRITE: usize = 32 << 10;
/// All rewrites together may add this much, and an eighth of the model's size.
pub(crate) const PER_MODEL: usize = 256 << 10;
/// A constant of up to this size may be copied into each loop or function that reads it.
pub const COPIED_BYTES: usize = 1 << 10;
/// A constant of a narrow dtype with at least this many elements counts as a compressed weight, and is not widened.
pub const MIN_WEIGHT_ELEMENTS: usize = 1024;
/// Bounds the search for nodes that are removed with a root.
pub(crate) const MAX_REMOVED_NODES: usize = 64;

/// All folding together may take this many scalar operations, and `WORK_PER_BYTE` for each byte of the model.
const WORK: u64 = 1 << 34;
const WORK_PER_BYTE: u64 = 1 << 10;
/// An op may always take this many, so that shape arithmetic still folds once the budget is spent.
pub(crate) const SMALL_WORK: u64 = 1 << 12;

/// What rewrites may still cost.
#[derive(Debug, Clone)]
pub(crate) struct Budget {
    bytes: usize,
    /// A `Cell`, because rules spend work through a shared reference, even when they decline.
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

/// A node's approximate size in a file. Its name counts twice, since a consumer repeats it.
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
