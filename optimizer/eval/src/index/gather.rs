//! Reading slices at indices.

use grapline_ir::{Op, Tensor};

use super::Coordinates;
use crate::{
    Call,
    array::join::output_count,
    buffer::{RawBytes, checked_count, for_blocks},
    call::{axis, dims, index, product},
    error::{BAD_SHAPES, Result, require, require_shapes},
    view::BLOCK,
};

/// A tensor of `shape` built from slices of `x` of `length` elements. `position` maps each output slice to its source.
fn slices(
    call: &Call,
    x: &Tensor,
    shape: &[usize],
    length: usize,
    position: &(dyn Fn(usize) -> usize + Sync),
) -> Result<Tensor> {
    let mut out = call.zeros(x.dtype(), shape)?;
    let (source, size, per_block) = (x.data(), length * x.width(), BLOCK.div_ceil(length.max(1)));
    for_blocks(&mut out.bytes, per_block * size, product(shape), &|number, out| {
        for (at, slice) in (number * per_block..).zip(out.chunks_exact_mut(size)) {
            slice.copy_from_slice(&source[position(at) * size..][..size]);
        }
        true
    });
    out.finish()
}

/// Gathers the slices of `x` at these positions along one axis.
pub(crate) fn take(call: &Call, x: &Tensor, axis: usize, positions: &[usize]) -> Result<Tensor> {
    let (outer, size, inner) = (&x.shape()[..axis], x.shape()[axis], &x.shape()[axis + 1..]);
    let position = |at: usize| at / positions.len() * size + positions[at % positions.len()];
    slices(call, x, &dims(&[outer, &[positions.len()], inner]), product(inner), &position)
}

pub(crate) fn gather(call: &Call) -> Result<Tensor> {
    let (x, indices) = (&call.inputs[0], &call.inputs[1]);
    let (given_axis, batch_dims) =
        if call.op() == Op::Gather { (0, 0) } else { (call.scalar(2)?, call.int("batch_dims")?) };
    let batch_rank =
        index(batch_dims.saturating_add(if batch_dims < 0 { indices.rank() as i64 } else { 0 }), indices.rank() + 1)?;
    let axis = axis(given_axis, x.rank())?;
    require(batch_rank <= axis, "the axis is a batch axis")?;
    let (batch, picks) = indices.shape().split_at(batch_rank);
    require_shapes(x.shape().starts_with(batch))?;
    let (outer, size, inner) = (&x.shape()[..axis], x.shape()[axis], &x.shape()[axis + 1..]);
    let shape = dims(&[outer, picks, inner]);
    if checked_count(&shape)? == 0 && size > 0 {
        // TensorFlow does not validate the indices of an empty result.
        call.ints(1)?;
        return call.zeros(x.dtype(), &shape)?.finish();
    }
    let positions: Vec<_> = call.ints(1)?.into_iter().map(|value| index(value, size)).collect::<Result<_>>()?;
    let (picks, rows_per_member) = (product(picks), product(&outer[batch_rank..]));
    let position = |at: usize| at / picks * size + positions[at / picks / rows_per_member * picks + at % picks];
    slices(call, x, &shape, product(inner), &position)
}

pub(crate) fn gather_nd(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    let Coordinates { outer, slice, positions } = Coordinates::read(call, 1, x.shape())?;
    require_shapes(x.rank() > 0 && (x.count() > 0 || positions.is_empty()))?;
    slices(call, x, &dims(&[outer, slice]), product(slice), &|at| positions[at])
}

pub(crate) fn dynamic_partition(call: &Call) -> Result<Vec<Tensor>> {
    let x = &call.inputs[0];
    let slice = x.shape().strip_prefix(call.inputs[1].shape()).ok_or(BAD_SHAPES)?;
    let mut parts = vec![Vec::new(); output_count(call)?];
    for (position, part) in call.ints(1)?.into_iter().enumerate() {
        let part = index(part, parts.len())?;
        parts[part].push(position);
    }
    let part = |positions: &Vec<usize>| {
        slices(call, x, &dims(&[&[positions.len()], slice]), product(slice), &|at| positions[at])
    };
    parts.iter().map(part).collect()
}
