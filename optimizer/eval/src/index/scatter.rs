//! Writing slices at indices.

use grapline_ir::{Op, Tensor};

use super::{Coordinates, flat_indices};
use crate::{
    Call,
    buffer::{Buffer, RawBytes, checked_count},
    call::{dims, size},
    elementwise::{Loop, binary},
    error::{BAD_SHAPES, Result, require, require_shapes},
    number::{Float, elements, with_type},
    reduce::Reducer,
};

/// Writes each slice of `updates` to its position in `out`, unless that is `None`. `step` combines old and new.
pub(crate) fn write_slices(
    out: &mut Buffer,
    positions: impl ExactSizeIterator<Item = Option<usize>>,
    updates: &Tensor,
    step: Option<&Loop>,
) -> Result<()> {
    let size = updates.data().len() / positions.len().max(1);
    for (position, update) in positions.zip(updates.data().chunks(size.max(1))) {
        let Some(position) = position else { continue };
        let slice = &mut out.bytes[position * size..][..size];
        match step {
            Some(step) => step.update(slice, update)?,
            None => slice.copy_from_slice(update),
        }
    }
    Ok(())
}

/// Unlike `Maximum` and `Max`, the scatter and segment kernels keep or drop a NaN depending on its position.
pub(super) fn decline_compared_nan(call: &Call, reducer: Reducer, x: &Tensor) -> Result<()> {
    if matches!(reducer, Reducer::Max | Reducer::Min) && x.dtype().is_float() {
        let has_nan = with_type!(x.dtype(), T in floats => elements(x.data()).any(|x: T| x.double().is_nan()));
        call.mode.decline_if(has_nan, "a NaN is compared")?;
    }
    Ok(())
}

fn distinct_count(positions: &[usize]) -> usize {
    let mut positions = positions.to_vec();
    positions.sort_unstable();
    positions.dedup();
    positions.len()
}

pub(crate) fn scatter_nd(call: &Call) -> Result<Tensor> {
    let (op, reducer) = (call.op(), Reducer::of(call.op()));
    let (indices, shape) = if op == Op::ScatterNd { (0, call.shape(2)?) } else { (1, call.inputs[0].shape().into()) };
    let (updates, count) = (&call.inputs[indices + 1], checked_count(&shape)?);
    let Coordinates { outer, slice, positions } = Coordinates::read(call, indices, &shape)?;
    require_shapes(!outer.is_empty() && slice.len() < shape.len() && updates.shape() == &dims(&[outer, slice])[..])?;
    require_shapes(count > 0 || positions.is_empty())?;
    call.charge(updates.count(), 1)?;
    let step = match op {
        Op::TensorScatterUpdate => None,
        Op::TensorScatterSub => Some(binary::function(Op::Sub, updates.dtype(), call.mode)?),
        _ => Some(reducer.step(updates.dtype(), call.mode)?),
    };
    call.mode
        .decline_if(step.is_none() && distinct_count(&positions) < positions.len(), "an index is written twice")?;
    call.inputs.iter().try_for_each(|input| decline_compared_nan(call, reducer, input))?;
    let mut out = if op == Op::ScatterNd { call.zeros(updates.dtype(), &shape)? } else { call.copy(&call.inputs[0])? };
    write_slices(&mut out, positions.into_iter().map(Some), updates, step.as_ref())?;
    out.finish()
}

pub(crate) fn dynamic_stitch(call: &Call) -> Result<Tensor> {
    let (indices, data) = call.inputs.split_at(call.inputs.len() / 2);
    let slice = data[0].shape().strip_prefix(indices[0].shape()).ok_or(BAD_SHAPES)?;
    let positions_of = |input: usize| {
        require_shapes(data[input].shape().strip_prefix(indices[input].shape()) == Some(slice))?;
        call.charge(data[input].count(), 1)?;
        call.ints(input)?.into_iter().map(size).collect()
    };
    let positions: Vec<Vec<usize>> = (0..indices.len()).map(positions_of).collect::<Result<_>>()?;
    let all = positions.concat();
    let rows = all.iter().max().map_or(0, |last| last + 1);
    call.mode.decline_if(distinct_count(&all) < rows, "a row is never written")?;
    call.mode.decline_if(call.op() == Op::ParallelDynamicStitch && all.len() > rows, "an index is written twice")?;
    let mut out = call.zeros(data[0].dtype(), &dims(&[&[rows], slice]))?;
    for (positions, data) in positions.into_iter().zip(data) {
        write_slices(&mut out, positions.into_iter().map(Some), data, None)?;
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
    let positions = flat_indices(call, &call.ints(0)?, count, &shape)?;
    require(!call.flag("validate_indices")? || positions.is_sorted_by(|a, b| a < b), "indices are out of order")?;
    write_slices(&mut out, positions.into_iter().map(Some), &call.filled(values, &[count])?.finish()?, None)?;
    out.finish()
}
