//! Writing slices at indices.

use grapline_ir::{Op, Tensor};

use super::{Coordinates, flat_places};
use crate::{
    Call,
    buffer::{Buffer, Plain, checked_count},
    call::{dims, size},
    elementwise::{Loop, binary},
    error::{BAD_SHAPES, Result, require, require_shapes},
    number::{Float, elements, with_type},
    reduce::Reducer,
};

/// Takes each slice of `updates`, in turn, into the slice of `out` at its place, unless it has none.
pub(crate) fn write_slices(
    out: &mut Buffer,
    places: impl ExactSizeIterator<Item = Option<usize>>,
    updates: &Tensor,
    step: Option<&Loop>,
) -> Result<()> {
    let size = updates.data().len() / places.len().max(1);
    for (place, update) in places.zip(updates.data().chunks(size.max(1))) {
        let Some(place) = place else { continue };
        let slice = &mut out.bytes[place * size..][..size];
        match step {
            Some(step) => step.update(slice, update)?,
            None => slice.copy_from_slice(update),
        }
    }
    Ok(())
}

/// Unlike `Maximum` and `Max`, the indexed kernels keep or drop a NaN by where it stands.
pub(super) fn decline_compared_nan(call: &Call, reducer: Reducer, x: &Tensor) -> Result<()> {
    if matches!(reducer, Reducer::Max | Reducer::Min) && x.dtype().is_float() {
        let has_nan = with_type!(x.dtype(), T in floats => elements(x.data()).any(|x: T| x.double().is_nan()));
        call.mode.doubt_if(has_nan, "a NaN is compared")?;
    }
    Ok(())
}

fn distinct_count(places: &[usize]) -> usize {
    let mut places = places.to_vec();
    places.sort_unstable();
    places.dedup();
    places.len()
}

pub(crate) fn scatter_nd(call: &Call) -> Result<Tensor> {
    let (op, reducer) = (call.op(), Reducer::of(call.op()));
    let (indices, shape) = if op == Op::ScatterNd { (0, call.shape(2)?) } else { (1, call.inputs[0].shape().into()) };
    let (updates, count) = (&call.inputs[indices + 1], checked_count(&shape)?);
    let Coordinates { outer, slice, places } = Coordinates::read(call, indices, &shape)?;
    require_shapes(!outer.is_empty() && slice.len() < shape.len() && updates.shape() == &dims(&[outer, slice])[..])?;
    require_shapes(count > 0 || places.is_empty())?;
    call.spend(updates.count(), 1)?;
    let step = match op {
        Op::TensorScatterUpdate => None,
        Op::TensorScatterSub => Some(binary::function(Op::Sub, updates.dtype(), call.mode)?),
        _ => Some(reducer.step(updates.dtype(), call.mode)?),
    };
    call.mode.doubt_if(step.is_none() && distinct_count(&places) < places.len(), "an index is written twice")?;
    call.inputs.iter().try_for_each(|input| decline_compared_nan(call, reducer, input))?;
    let mut out = if op == Op::ScatterNd { call.zeros(updates.dtype(), &shape)? } else { call.copy(&call.inputs[0])? };
    write_slices(&mut out, places.into_iter().map(Some), updates, step.as_ref())?;
    out.finish()
}

pub(crate) fn dynamic_stitch(call: &Call) -> Result<Tensor> {
    let (indices, data) = call.inputs.split_at(call.inputs.len() / 2);
    let slice = data[0].shape().strip_prefix(indices[0].shape()).ok_or(BAD_SHAPES)?;
    let places_of = |input: usize| {
        require_shapes(data[input].shape().strip_prefix(indices[input].shape()) == Some(slice))?;
        call.spend(data[input].count(), 1)?;
        call.ints(input)?.into_iter().map(size).collect()
    };
    let places: Vec<Vec<usize>> = (0..indices.len()).map(places_of).collect::<Result<_>>()?;
    let all = places.concat();
    let rows = all.iter().max().map_or(0, |last| last + 1);
    call.mode.doubt_if(distinct_count(&all) < rows, "a row is never written")?;
    call.mode.doubt_if(call.op() == Op::ParallelDynamicStitch && all.len() > rows, "an index is written twice")?;
    let mut out = call.zeros(data[0].dtype(), &dims(&[&[rows], slice]))?;
    for (places, data) in places.into_iter().zip(data) {
        write_slices(&mut out, places.into_iter().map(Some), data, None)?;
    }
    out.finish()
}

pub(crate) fn sparse_to_dense(call: &Call) -> Result<Tensor> {
    let (shape, values, default) = (call.shape(1)?, &call.inputs[2], &call.inputs[3]);
    let (count, depth) = match *call.inputs[0].shape() {
        [] => (1, 1),
        [count] => (count, 1),
        [count, depth] => (count, depth),
        _ => return Err(BAD_SHAPES),
    };
    require_shapes(depth == shape.len() && depth > 0 && default.rank() == 0)?;
    require_shapes(values.rank() == 0 || values.shape() == [count])?;
    let mut out = call.filled(default, &shape)?;
    let places = flat_places(call, &call.ints(0)?, count, &shape)?;
    require(!call.flag("validate_indices")? || places.is_sorted_by(|a, b| a < b), "the indices are out of order")?;
    write_slices(&mut out, places.into_iter().map(Some), &call.filled(values, &[count])?.finish()?, None)?;
    out.finish()
}
