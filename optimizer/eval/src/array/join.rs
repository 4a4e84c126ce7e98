//! Joining tensors along an axis, and splitting them.

use grapline_ir::{Dims, Op, Tensor};

use super::shape::is_equal_except_on;
use crate::{
    Call, EvalError,
    call::{axis, dims, sizes_with_inferred},
    error::{Result, require, require_shapes},
    view::View,
};

pub(crate) fn concat(call: &Call) -> Result<Tensor> {
    let last = call.inputs.len() - 1;
    let (parts, at) = if call.op() == Op::Concat { (&call.inputs[1..], 0) } else { (&call.inputs[..last], last) };
    joined(call, parts, axis(call.single_int(at)?, parts[0].rank())?)
}

pub(crate) fn joined(call: &Call, parts: &[Tensor], axis: usize) -> Result<Tensor> {
    let mut shape = Dims::from_slice(parts[0].shape());
    require_shapes(parts.iter().all(|part| is_equal_except_on(axis, part.shape(), &shape)))?;
    shape[axis] = parts.iter().fold(0, |total, part| part.shape()[axis].saturating_add(total));
    let (mut out, mut start) = (call.zeros(parts[0].dtype(), &shape)?, 0);
    for part in parts {
        out.write(&View::of(&shape).narrowed(axis, start, part.shape()[axis]), part);
        start += part.shape()[axis];
    }
    out.finish()
}

pub(crate) fn pack(call: &Call) -> Result<Tensor> {
    stacked(call, call.inputs, axis(call.int("axis")?, call.inputs[0].rank() + 1)?)
}

pub(crate) fn stacked(call: &Call, parts: &[Tensor], axis: usize) -> Result<Tensor> {
    require_shapes(parts.iter().all(|part| part.shape() == parts[0].shape()))?;
    let (outer, inner) = parts[0].shape().split_at(axis);
    let shape = dims(&[outer, &[1], inner]);
    joined(call, &parts.iter().map(|part| part.reshaped(&shape)).collect::<Result<Vec<_>, _>>()?, axis)
}

/// The number of outputs. Even an empty output takes memory, so each is charged.
pub(crate) fn output_count(call: &Call) -> Result<usize> {
    let count = call.operation.output_count().ok_or(EvalError::TooLarge)?;
    call.reserve(count, size_of::<Tensor>())?;
    Ok(count)
}

pub(crate) fn unpack(call: &Call) -> Result<Vec<Tensor>> {
    let (x, count) = (&call.inputs[0], output_count(call)?);
    let axis = axis(call.int("axis")?, x.rank())?;
    require_shapes(x.shape()[axis] == count)?;
    let shape = dims(&[&x.shape()[..axis], &x.shape()[axis + 1..]]);
    (0..count).map(|at| call.pick(x, &View::of(x.shape()).narrowed(axis, at, 1), &shape)).collect()
}

pub(crate) fn split(call: &Call) -> Result<Vec<Tensor>> {
    let (x, count) = (&call.inputs[1], output_count(call)?);
    let axis = axis(call.scalar(0)?, x.rank())?;
    require(x.shape()[axis].is_multiple_of(count), "the axis does not split evenly")?;
    pieces(call, x, axis, &vec![x.shape()[axis] / count; count])
}

pub(crate) fn split_v(call: &Call) -> Result<Vec<Tensor>> {
    let (x, given) = (&call.inputs[0], call.ints_shaped(1, &[output_count(call)?])?);
    let axis = axis(call.single_int(2)?, x.rank())?;
    let (mut sizes, inferred) = sizes_with_inferred(&given, 0)?;
    match (sizes.iter().try_fold(x.shape()[axis], |rest, &size| rest.checked_sub(size)), inferred) {
        (Some(rest), Some(inferred)) => sizes[inferred] = rest,
        (rest, _) => require(rest == Some(0), "size_splits does not add up to the size of the axis")?,
    }
    pieces(call, x, axis, &sizes)
}

fn pieces(call: &Call, x: &Tensor, axis: usize, sizes: &[usize]) -> Result<Vec<Tensor>> {
    let mut end = 0;
    let piece = |&size: &usize| {
        end += size;
        call.viewed(x, &View::of(x.shape()).narrowed(axis, end - size, size))
    };
    sizes.iter().map(piece).collect()
}
