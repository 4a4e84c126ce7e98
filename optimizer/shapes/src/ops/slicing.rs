//! `Slice` and `StridedSlice`.

use grapline_eval::geometry::{SliceEntry, SliceRange, StridedSlice, normalize_axis};
use grapline_ir::Op;
use smallvec::SmallVec;

use super::{
    ShapeFunction,
    context::{Context, Shape},
};
use crate::{
    Dim, Fact,
    algebra::{Bounds, Function},
};

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    Some(match op {
        Op::Slice => slice,
        Op::StridedSlice => strided_slice,
        _ => return None,
    })
}

fn slice(c: &mut Context) -> Option<()> {
    let rank = c.input(0).rank().or(c.input(1).small_count()).or(c.input(2).small_count())?;
    let (input, begin, sizes) = (c.ranked(0, rank)?, c.values_counted(1, rank)?, c.values_counted(2, rank)?);
    let size = |axis: usize| match sizes[axis] {
        size if size == Dim::of(-1) => c.sub(input[axis], begin[axis]),
        size if c.is_nonnegative(size) => size,
        _ => Dim::HOLE,
    };
    let dims: Shape = (0..rank).map(size).collect();
    let elements = || match (&begin[..], &dims[..]) {
        ([begin], [size]) => Some(c.elements(0)?.get(begin.known_count()?..)?.get(..size.known_count()?)?.into()),
        _ => None,
    };
    let elements = elements();
    c.emit_valued(Fact::of_dims(&dims), elements)
}

fn strided_slice(c: &mut Context) -> Option<()> {
    let input = c.dims(0)?;
    let count = (1..4).find_map(|index| c.input(index).small_count())?;
    let (begin, end, strides) = (c.values_counted(1, count)?, c.values_counted(2, count)?, c.values_counted(3, count)?);
    let has_strides = strides.iter().all(|stride| stride.known().is_some());
    let strides: SmallVec<[i64; 6]> = strides.iter().map(|stride| stride.known().unwrap_or(1)).collect();
    let slice = StridedSlice::expand(c.node, input.len(), &begin, &end, &strides)?;

    let (mut dims, mut sizes) = (Shape::new(), input.iter().copied());
    let mut elements = c.elements(0).filter(|_| input.len() == 1 && has_strides).map(Shape::from);
    for entry in slice.entries {
        match entry {
            SliceEntry::NewAxis => dims.push(Dim::ONE),
            SliceEntry::Index(index) => {
                sizes.next();
                elements = elements.and_then(|all| Some(all[normalize_axis(index.known()?, all.len())?..][..1].into()));
            }
            SliceEntry::Range(range) => {
                let size = sizes.next()?;
                let span = known(range).zip(size.known_count()).map(|(range, size)| range.resolve(size));
                dims.push(match span {
                    _ if !has_strides => Dim::HOLE,
                    Some(span) => Dim::of_count(span.count),
                    None => length(c, range, size)?,
                });
                elements = elements.zip(span).map(|(all, span)| {
                    (0..span.count as i64).map(|i| all[(span.start as i64 + i * span.stride) as usize]).collect()
                });
            }
        }
    }
    c.emit_valued(Fact::of_dims(&dims), elements)
}

fn known(range: SliceRange<Dim>) -> Option<SliceRange> {
    let bound = |bound: Option<Dim>| bound.map_or(Some(None), |bound| bound.known().map(Some));
    Some(SliceRange { begin: bound(range.begin)?, end: bound(range.end)?, stride: range.stride })
}

/// How many elements a range picks from an axis.
fn length(c: &mut Context, range: SliceRange<Dim>, size: Dim) -> Option<Dim> {
    // With a negative stride, an index is one less than the boundary that it represents.
    let (shift, near, far) =
        if range.stride > 0 { (Dim::ZERO, range.begin, range.end) } else { (Dim::ONE, range.end, range.begin) };
    let mut boundary = |index: Dim| {
        let index = match c.bounds(index) {
            bounds if bounds.low >= 0 => index,
            bounds if bounds.high < 0 => c.add(index, size),
            _ => c.apply(Function::FromFront, &[index, size], Bounds::INT64),
        };
        let shifted = c.add(index, shift);
        let above = c.max(shifted, Dim::ZERO);
        if c.is_at_most(shifted, size) { above } else { c.min(above, size) }
    };
    let (low, high) = (near.map_or(Dim::ZERO, &mut boundary), far.map_or(size, &mut boundary));
    let distance = c.sub(high, low);
    let distance = c.max(distance, Dim::ZERO);
    Some(c.ceil_div(distance, range.stride.checked_abs()?))
}

#[cfg(test)]
mod tests {
    use grapline_ir::Operation;

    use super::*;
    use crate::algebra::Symbols;

    #[test]
    fn the_symbolic_length_agrees_with_the_resolved_range() {
        let (symbols, node) = (&mut Symbols::default(), &Operation::new(Op::StridedSlice));
        let c = &mut Context { symbols, node, inputs: &[], producer_version: 0, outputs: Default::default() };
        let bounds = || (-6..=6).chain([i64::MIN, i64::MAX]).map(Some).chain([None]);
        for (begin, end) in bounds().flat_map(|begin| bounds().map(move |end| (begin, end))) {
            for (size, stride) in (0..5).flat_map(|size| [-3, -1, 1, 2].map(|stride| (size, stride))) {
                let range = SliceRange { begin: begin.map(Dim::of), end: end.map(Dim::of), stride };
                let count = SliceRange { begin, end, stride }.resolve(size).count;
                let found = length(c, range, Dim::of_count(size)).unwrap();
                assert!(found.known_count().is_none_or(|found| found == count), "{range:?} of {size}");
                assert!(found.known().is_some() || begin == Some(i64::MAX) || end == Some(i64::MAX));
            }
        }
    }
}
