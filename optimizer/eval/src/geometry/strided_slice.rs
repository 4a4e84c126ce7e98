//! Expands the masks of `StridedSlice` to one entry per axis.

use grapline_ir::Operation;
use smallvec::SmallVec;

/// The masks are 32-bit integers, and one bit may be needed for an implied ellipsis.
const MAX_ENTRIES: usize = 31;

/// A slice without masks or ellipsis. `B` is the type of a bound, so that bounds may be partly known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StridedSlice<B = i64> {
    /// Each `Index` and `Range` consumes the next input axis, and together they cover all axes.
    pub entries: SmallVec<[SliceEntry<B>; 4]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SliceEntry<B = i64> {
    /// Adds an axis of size 1.
    NewAxis,
    /// Picks one element and drops the axis. [`normalize_axis`](super::normalize_axis) resolves it.
    Index(B),
    Range(SliceRange<B>),
}

/// Python's `begin:end:stride`. The stride is never 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SliceRange<B = i64> {
    pub begin: Option<B>,
    pub end: Option<B>,
    pub stride: i64,
}

/// The indices `start + i * stride` for `i` in `0..count`. An empty span starts at 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub count: usize,
    pub stride: i64,
}

impl<B: Clone> StridedSlice<B> {
    /// Applies the masks in the attrs of `operation` to an input of this rank.
    pub fn expand(operation: &Operation, rank: usize, begin: &[B], end: &[B], strides: &[i64]) -> Option<Self> {
        let count = strides.len();
        let mask = |name| operation.int(name).and_then(|mask| i32::try_from(mask).ok());
        let (begin_mask, end_mask, ellipsis_mask) = (mask("begin_mask")?, mask("end_mask")?, mask("ellipsis_mask")?);
        let (new_axis_mask, shrink_mask) = (mask("new_axis_mask")?, mask("shrink_axis_mask")?);
        if begin.len() != count || end.len() != count || count > MAX_ENTRIES || ellipsis_mask.count_ones() > 1 {
            return None;
        }
        let (mut entries, mut ellipsis, mut taken) = (SmallVec::new(), None, 0);
        for (position, &stride) in strides.iter().enumerate() {
            let is_in = |mask: i32| mask >> position & 1 == 1;
            if is_in(ellipsis_mask) {
                ellipsis = Some(entries.len());
            } else if is_in(new_axis_mask) {
                entries.push(SliceEntry::NewAxis);
            } else if stride == 0 || (stride < 0 && is_in(shrink_mask)) {
                return None;
            } else {
                taken += 1;
                entries.push(if is_in(shrink_mask) {
                    SliceEntry::Index(begin[position].clone())
                } else {
                    let begin = (!is_in(begin_mask)).then(|| begin[position].clone());
                    let end = (!is_in(end_mask)).then(|| end[position].clone());
                    SliceEntry::Range(SliceRange { begin, end, stride })
                });
            }
        }
        let whole = SliceEntry::Range(SliceRange { begin: None, end: None, stride: 1 });
        let at = ellipsis.unwrap_or(entries.len());
        entries.insert_many(at, std::iter::repeat_n(whole, rank.checked_sub(taken)?));
        Some(Self { entries })
    }
}

impl SliceRange {
    /// The indices that the range picks from an axis of this size.
    pub fn resolve(&self, size: usize) -> Span {
        let (size, stride) = (size as i128, i128::from(self.stride));
        let (first, last) = if stride > 0 { (0, size) } else { (size - 1, -1) };
        let clamped = |bound: i64| {
            let from_front = i128::from(bound) + if bound < 0 { size } else { 0 };
            from_front.clamp(first.min(last), first.max(last))
        };
        let (start, stop) = (self.begin.map_or(first, clamped), self.end.map_or(last, clamped));
        let distance = ((stop - start) * stride.signum()).max(0) as u64;
        let count = distance.div_ceil(self.stride.unsigned_abs().max(1)) as usize;
        Span { start: if count == 0 { 0 } else { start as usize }, count, stride: self.stride }
    }
}

#[cfg(test)]
mod tests {
    use grapline_ir::Op;

    use super::{SliceEntry::*, *};

    #[test]
    fn an_ellipsis_takes_the_axes_that_are_left() {
        let operation = Operation::new(Op::StridedSlice)
            .with("shrink_axis_mask", 1)
            .with("ellipsis_mask", 2)
            .with("new_axis_mask", 4)
            .with("end_mask", 8);
        let expand = |rank| StridedSlice::expand(&operation, rank, &[-1, 0, 0, 2], &[0; 4], &[1, 0, 0, -1]);
        let whole = Range(SliceRange { begin: None, end: None, stride: 1 });
        let back = Range(SliceRange { begin: Some(2), end: None, stride: -1 });
        assert_eq!(expand(3).unwrap().entries[..], [Index(-1), whole, NewAxis, back]);
        assert_eq!(expand(1), None);
    }

    #[test]
    fn ranges_are_clamped_as_in_python() {
        let resolve = |begin, end, stride, size| {
            let span = SliceRange { begin, end, stride }.resolve(size);
            (span.start, span.count)
        };
        assert_eq!(resolve(None, None, -2, 5), (4, 3));
        assert_eq!(resolve(Some(-9), Some(9), 3, 5), (0, 2));
        assert_eq!(resolve(Some(3), Some(1), 1, 5), (0, 0));
        assert_eq!(resolve(Some(i64::MAX), Some(i64::MIN), i64::MIN, 5), (4, 1));
        assert_eq!(resolve(None, None, -1, 0), (0, 0));
    }
}
