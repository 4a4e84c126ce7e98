//! Finds the operand of a `Concat` that lies at a given offset in its result.

use std::cell::RefCell;

use grapline_ir::{NodeId, Value};
use rustc_hash::FxHashMap;

use crate::{Editor, Miss, OrMiss};

/// The offsets are cached for a `Concat` with more operands than this, since it may have a consumer for each.
const WIDE: usize = 64;

/// By node and axis. A rewrite keeps the value of every output, so the offsets stay valid.
#[derive(Default)]
pub(crate) struct ConcatOffsets(RefCell<FxHashMap<(NodeId, usize), Pieces>>);

struct Pieces {
    /// Each operand and its index, by its start and its size.
    by_span: FxHashMap<(usize, usize), (usize, Value)>,
    /// The reason to report when a span is not found.
    miss: Miss,
}

impl Editor<'_> {
    /// The operand of a `ConcatV2` that covers `start..start + size` along its concat `axis`.
    pub fn concat_operand_at(&self, concat: NodeId, axis: usize, start: usize, size: usize) -> Result<Value, Miss> {
        let inputs = self[concat].inputs();
        let find = |pieces: &Pieces| {
            let found = pieces.by_span.get(&(start, size)).filter(|(index, piece)| inputs.get(*index) == Some(piece));
            found.map(|&(_, piece)| piece).ok_or(pieces.miss)
        };
        match inputs.len() > WIDE {
            true => find(
                self.concat_offsets.0.borrow_mut().entry((concat, axis)).or_insert_with(|| self.pieces(concat, axis)),
            ),
            false => find(&self.pieces(concat, axis)),
        }
    }

    fn pieces(&self, concat: NodeId, axis: usize) -> Pieces {
        let (mut by_span, mut start) = (FxHashMap::default(), 0usize);
        let operands = self[concat].inputs().split_last().map_or(&[][..], |(_, operands)| operands);
        let outcome = operands.iter().enumerate().try_for_each(|(index, &piece)| {
            let size = self
                .dims(piece)?
                .get(axis)
                .and_then(|dim| dim.known())
                .or_miss("the size of a Concat operand is unknown")?;
            by_span.entry((start, size as usize)).or_insert((index, piece));
            start = start.saturating_add(size as usize);
            Ok(())
        });
        Pieces { by_span, miss: outcome.err().unwrap_or(Miss("it does not select exactly one Concat operand")) }
    }
}
