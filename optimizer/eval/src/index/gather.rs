//! Reading slices at indices.

use grapline_ir::{Op, Tensor};

use super::Coordinates;
use crate::{
    Call,
    array::join::output_count,
    buffer::{Plain, checked_count, for_blocks},
    call::{axis, dims, index, product},
    error::{BAD_SHAPES, Result, require, require_shapes},
    view::BLOCK,
};

/// A tensor of `shape` made of slices of `x`, each of `length` elements. `place` says which one comes where.
fn slices(
    call: &Call,
    x: &Tensor,
    shape: &[usize],
    length: usize,
    place: &(dyn Fn(usize) -> usize + Sync),
) -> Result<Tensor> {
    let mut out = call.zeros(x.dtype(), shape)?;
    let (source, size, per_block) = (x.data(), length * x.width(), BLOCK.div_ceil(length.max(1)));
    for_blocks(&mut out.bytes, per_block * size, product(shape), &|number, out| {
        for (at, slice) in (number * per_block..).zip(out.chunks_exact_mut(size)) {
            slice.copy_from_slice(&source[place(at) * size..][..size]);
        }
        true
    });
    out.finish()
}

/// The slices of `x` at these places along one axis.
pub(crate) fn take(call: &Call, x: &Tensor, axis: usize, places: &[usize]) -> Result<Tensor> {
    let (outer, size, inner) = (&x.shape()[..axis], x.shape()[axis], &x.shape()[axis + 1..]);
    let place = |at: usize| at / places.len() * size + places[at % places.len()];
    slices(call, x, &dims(&[outer, &[places.len()], inner]), product(inner), &place)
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
        // TensorFlow does not look at the indices then.
        call.ints(1)?;
        return call.zeros(x.dtype(), &shape)?.finish();
    }
    let places: Vec<_> = call.ints(1)?.into_iter().map(|value| index(value, size)).collect::<Result<_>>()?;
    let (picks, rows_per_member) = (product(picks), product(&outer[batch_rank..]));
    let place = |at: usize| at / picks * size + places[at / picks / rows_per_member * picks + at % picks];
    slices(call, x, &shape, product(inner), &place)
}

pub(crate) fn gather_nd(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    let Coordinates { outer, slice, places } = Coordinates::read(call, 1, x.shape())?;
    require_shapes(x.rank() > 0 && (x.count() > 0 || places.is_empty()))?;
    slices(call, x, &dims(&[outer, slice]), product(slice), &|at| places[at])
}

pub(crate) fn dynamic_partition(call: &Call) -> Result<Vec<Tensor>> {
    let x = &call.inputs[0];
    let slice = x.shape().strip_prefix(call.inputs[1].shape()).ok_or(BAD_SHAPES)?;
    let mut parts = vec![Vec::new(); output_count(call)?];
    for (place, part) in call.ints(1)?.into_iter().enumerate() {
        let part = index(part, parts.len())?;
        parts[part].push(place);
    }
    let part =
        |places: &Vec<usize>| slices(call, x, &dims(&[&[places.len()], slice]), product(slice), &|at| places[at]);
    parts.iter().map(part).collect()
}
