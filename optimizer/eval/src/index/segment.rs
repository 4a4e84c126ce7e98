//! Reductions over the rows that share a segment id.

use grapline_ir::Tensor;

use super::scatter::{decline_compared_nan, write_slices};
use crate::{
    Call,
    call::{dims, index, size},
    error::{BAD_SHAPES, NO_DTYPE, Result, require},
    reduce::{Reducer, reduce},
    view::View,
};

/// An empty segment is 0, or 1 for `SegmentProd`.
pub(crate) fn sorted(call: &Call) -> Result<Tensor> {
    let (x, reducer) = (&call.inputs[0], Reducer::of(call.op()));
    let (&rows, slice) = x.shape().split_first().ok_or(BAD_SHAPES)?;
    if reducer == Reducer::Mean && !x.dtype().is_float() {
        return Err(NO_DTYPE);
    }
    let ids: Vec<_> = call.ints_shaped(1, &[rows])?.into_iter().map(size).collect::<Result<_>>()?;
    require(ids.is_sorted(), "the segment ids are not sorted")?;
    decline_compared_nan(call, reducer, x)?;
    let shape = dims(&[&[ids.last().map_or(0, |last| last + 1)], slice]);
    let absent = if reducer == Reducer::Prod { reducer } else { Reducer::Sum }.start(call, x.dtype())?;
    let (mut out, mut first) = (call.filled(&absent, &shape)?, 0);
    let is_first: Vec<_> = (0..x.rank()).map(|axis| axis == 0).collect();
    for segment in ids.chunk_by(|a, b| a == b) {
        let members = call.viewed(x, &View::of(x.shape()).narrowed(0, first, segment.len()))?;
        out.write(&View::of(&shape).narrowed(0, segment[0], 1), &reduce(call, reducer, &members, &is_first)?);
        first += segment.len();
    }
    out.finish()
}

/// Rows are accumulated in order, and those with a negative id are dropped.
pub(crate) fn unsorted(call: &Call) -> Result<Tensor> {
    let (x, reducer, count) = (&call.inputs[0], Reducer::of(call.op()), size(call.scalar(2)?)?);
    let slice = x.shape().strip_prefix(call.inputs[1].shape()).ok_or(BAD_SHAPES)?;
    let position = |id: i64| (id >= 0).then(|| index(id, count)).transpose();
    let positions: Vec<_> = call.ints(1)?.into_iter().map(position).collect::<Result<_>>()?;
    call.charge(x.count(), 1)?;
    decline_compared_nan(call, reducer, x)?;
    let mut out = call.filled(&reducer.start(call, x.dtype())?, &dims(&[&[count], slice]))?;
    write_slices(&mut out, positions.into_iter(), x, Some(&reducer.step(x.dtype(), call.mode)?))?;
    out.finish()
}
