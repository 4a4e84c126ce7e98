//! Recognizes and generates the integer components of ragged and sparse tensors.
//!
//! They fit each other by construction: every such tensor has as many values as rows, and all share one width.

use std::collections::BTreeSet;

use grapline_ir::{DType, Node, Op};

use super::slot::Slot;
use crate::run::numbers::Random;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    RowSplits,
    /// The row of each value, in order.
    RowIds,
    SparseIndices,
    DenseShape,
}

impl Part {
    /// By the name of the op's argument.
    pub fn read_by(node: &Node, index: usize) -> Option<Self> {
        let (op, (argument, place)) = (node.op_name(), node.input_arg(index)?);
        let is_sparse = op.starts_with("Sparse") && !op.starts_with("SparseSegment") && !op.starts_with("SparseApply");
        Some(match argument.name.as_str() {
            "row_partition_tensors" => match &node.strings("row_partition_types")?.get(place)?[..] {
                b"ROW_SPLITS" => Self::RowSplits,
                b"VALUE_ROWIDS" => Self::RowIds,
                _ => return None,
            },
            name if name.ends_with("splits") && node.op() != Op::SplitV => Self::RowSplits,
            "value_rowids" => Self::RowIds,
            "segment_ids" if !op.starts_with("Unsorted") => Self::RowIds,
            name if is_sparse && name.ends_with("indices") => Self::SparseIndices,
            name if is_sparse && name != "new_shape" && name.trim_end_matches('s').ends_with("shape") => {
                Self::DenseShape
            }
            _ => return None,
        })
    }

    pub fn rank(self) -> usize {
        if self == Self::SparseIndices { 2 } else { 1 }
    }
}

/// Recognizes parts by the keys that TensorFlow gives the components of one input, and by their shapes.
pub(super) fn recognize(slots: &mut [Slot]) {
    for slot in slots.iter_mut().filter(|slot| matches!(slot.dtype, DType::I32 | DType::I64)) {
        let is_vector = slot.shape.as_ref().is_none_or(|shape| shape.len() == 1);
        slot.hints.part = slot.hints.part.or(match slot.name.rsplit_once('/').map(|(_, part)| part) {
            Some("indices") => Some(Part::SparseIndices),
            Some("dense_shape") => Some(Part::DenseShape),
            _ => (is_vector && (slot.is_named(&["splits"]) || slot.hints.is_shifted == [true; 2]))
                .then_some(Part::RowSplits),
        });
    }
    for first in 0..slots.len().saturating_sub(2) {
        let stem = slots[first].name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        if let [indices, values, shape] = &slots[first..first + 3]
            && [values, shape].iter().all(|slot| slot.name.starts_with(stem))
            && [indices, shape].iter().all(|slot| slot.dtype == DType::I64)
            && let [Some(&[-1, rank]), Some(&[-1]), Some(&[length])] =
                [indices, values, shape].map(|it| it.shape.as_deref())
            && rank == length
            && rank > 0
        {
            (slots[first].hints.part, slots[first + 2].hints.part) =
                (Some(Part::SparseIndices), Some(Part::DenseShape));
        }
    }
    for slot in slots {
        let fits = |part: &Part| slot.shape.as_ref().is_none_or(|shape| shape.len() == part.rank());
        slot.hints.part = slot.hints.part.filter(|part| slot.dtype.is_integer() && fits(part));
        if let (Some(part), None) = (slot.hints.part, &slot.shape) {
            slot.shape = Some(match part {
                Part::SparseIndices => vec![-1, 2],
                Part::DenseShape => vec![2],
                _ => vec![-1],
            });
        }
    }
}

/// The shape and the elements of a part. `rows` is the size of every unknown first axis.
pub(super) fn make(
    part: Part,
    slot: &Slot,
    shape: &[usize],
    [rows, width]: [usize; 2],
    random: &mut Random,
) -> (Vec<usize>, Vec<i64>) {
    let mut sorted = |count: usize, bound: usize| {
        let mut numbers = Vec::from_iter((0..count).map(|_| random.below(bound) as i64));
        numbers.sort_unstable();
        numbers
    };
    let numbers = match part {
        Part::RowSplits => {
            let mut splits = sorted(slot.fixed_size(0).unwrap_or(rows + 1), rows + 1);
            splits.last_mut().into_iter().for_each(|last| *last = rows as i64);
            splits.first_mut().into_iter().for_each(|first| *first = 0);
            return (vec![splits.len()], splits);
        }
        Part::RowIds => sorted(shape[0], rows),
        Part::DenseShape => (0..shape[0]).map(|axis| if axis == 0 { rows } else { width } as i64).collect(),
        Part::SparseIndices => {
            let mut entry =
                || Vec::from_iter((0..shape[1]).map(|axis| random.below(if axis == 0 { rows } else { width }) as i64));
            let mut entries = BTreeSet::new();
            // A fixed number of entries may be more than the shape has room for.
            for _ in 0..64 * shape[0] {
                entries.extend((entries.len() < shape[0]).then(&mut entry));
            }
            entries.iter().cycle().take(shape[0]).flatten().copied().collect()
        }
    };
    (shape.to_vec(), numbers)
}
