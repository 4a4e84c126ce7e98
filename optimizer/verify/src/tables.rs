//! Compares the tables that the two models look up rows in, since no number of runs reads every row of an embedding.

use grapline_ir::{Op, Operation, Tensor};

use crate::run::{numbers::number_at, print::tensor_type};

const MIN_ROWS: usize = 16;
const MAX_TABLES: usize = 256;
/// Far more than any rewrite's rounding.
const MIN_DIFFERENCE: f64 = 1e-2;

/// The float tensors that one model gathers or slices.
#[derive(Default)]
pub(crate) struct Tables {
    /// Those of the first run, each with whether a later run used the same buffer. Only then is it a weight.
    seen: Vec<(Tensor, bool)>,
    has_finished_run: bool,
}

impl Tables {
    pub fn observe(&mut self, operation: &Operation, inputs: &[Tensor]) {
        let is_lookup =
            matches!(operation.op(), Op::Gather | Op::GatherV2 | Op::GatherNd | Op::Slice | Op::StridedSlice);
        let is_table = |it: &&Tensor| it.dtype().is_float() && it.shape().first() >= Some(&MIN_ROWS) && it.count() > 0;
        let Some(table) = inputs.first().filter(|_| is_lookup).filter(is_table) else { return };
        let has_room = !self.has_finished_run && self.seen.len() < MAX_TABLES;
        match self.seen.iter_mut().find(|(known, _)| shares_buffer(known, table)) {
            Some((_, is_weight)) => *is_weight |= self.has_finished_run,
            None if has_room => self.seen.push((table.clone(), false)),
            None => {}
        }
    }

    pub fn finish_run(&mut self) {
        self.has_finished_run |= !self.seen.is_empty();
    }

    /// The weights that have no equal in `other`.
    fn own<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Tensor> {
        let is_equal = |a: &Tensor, b: &Tensor| shares_buffer(a, b) || a.bytes() == b.bytes();
        let weights = self.seen.iter().filter(|(_, is_weight)| *is_weight).map(|(table, _)| table);
        weights.filter(move |table| other.seen.iter().all(|(theirs, _)| !is_equal(table, theirs)))
    }

    /// Describes a table of which a few rows differ, while the others have the same bits. No rewrite does that.
    pub fn difference([ours, theirs]: &[Self; 2]) -> Option<String> {
        let candidates = Vec::from_iter(theirs.own(ours));
        ours.own(theirs).find_map(|table| {
            let row = candidates.iter().find_map(|other| changed_row(table, other))?;
            Some(format!(
                "a table of {} differs in row {row}, though no run looked that up (--outputs-only compares only the outputs)",
                tensor_type(table)
            ))
        })
    }
}

fn shares_buffer(a: &Tensor, b: &Tensor) -> bool {
    a.shape() == b.shape() && a.bytes().map(|it| it.as_ptr()) == b.bytes().map(|it| it.as_ptr())
}

fn changed_row(a: &Tensor, b: &Tensor) -> Option<usize> {
    let rows = Some(a.shape()[0]).filter(|_| (a.dtype(), a.shape()) == (b.dtype(), b.shape()))?;
    let (size, width) = (a.byte_size() / rows, a.count() / rows);
    let pairs = a.bytes()?.chunks(size).zip(b.bytes()?.chunks(size)).enumerate();
    let changed = Vec::from_iter(pairs.filter(|(_, (a, b))| a != b).map(|(row, _)| row).take(rows / 4 + 1));
    let is_far = |&row: &usize| {
        let numbers = || (row * width..(row + 1) * width).map(|at| (number_at(a, at), number_at(b, at)));
        let scale = numbers().map(|(was, _)| was.abs()).fold(0.0, f64::max);
        numbers().any(|(was, is)| (was - is).abs() > MIN_DIFFERENCE * scale)
    };
    changed.iter().copied().find(is_far).filter(|_| changed.len() <= rows / 4)
}
