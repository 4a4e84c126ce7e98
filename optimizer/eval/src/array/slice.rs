//! Slicing and padding.

use grapline_ir::{Dims, Op, Tensor};

use crate::{
    Call, EvalError, Mode,
    buffer::checked_count,
    call::size,
    error::{BAD_INDEX, Result, limit_rank, require, require_shapes},
    geometry::broadcast_shapes,
    geometry::{SliceEntry, StridedSlice, normalize_axis},
    index::gather::take,
    view::View,
};

pub(crate) fn slice(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    limit_rank(x.rank(), 8)?;
    let (begins, counts) = (call.ints_shaped(1, &[x.rank()])?, call.ints_shaped(2, &[x.rank()])?);
    let mut view = View::of(x.shape());
    for (axis, (begin, count)) in begins.into_iter().zip(counts).enumerate() {
        let rest = x.shape()[axis].checked_sub(size(begin)?).ok_or(BAD_INDEX)?;
        let count = if count == -1 { rest } else { size(count)? };
        require(count <= rest, "the slice ends past its axis")?;
        view = view.narrowed(axis, begin as usize, count);
    }
    call.viewed(x, &view)
}

/// The view that `begin`, `end` and `strides` select from a tensor of this shape, and the shape of the slice.
fn strided_view(call: &Call, shape: &[usize]) -> Result<(View, Dims)> {
    limit_rank(shape.len(), 8)?;
    checked_count(shape)?;
    let slice = StridedSlice::expand(call.operation, shape.len(), &call.vector(1)?, &call.vector(2)?, &call.vector(3)?)
        .ok_or(EvalError::Invalid("the slice has too many axes, or an invalid stride or mask"))?;
    let (mut view, mut sliced, mut axis) = (View::of(shape), Dims::new(), 0);
    for entry in slice.entries {
        match entry {
            SliceEntry::NewAxis => sliced.push(1),
            SliceEntry::Index(at) => view = view.narrowed(axis, normalize_axis(at, shape[axis]).ok_or(BAD_INDEX)?, 1),
            SliceEntry::Range(range) => {
                view = view.stepped(axis, range.resolve(shape[axis]));
                sliced.push(view.axes[axis].size);
            }
        }
        axis += usize::from(entry != SliceEntry::NewAxis);
    }
    Ok((view, sliced))
}

pub(crate) fn strided_slice(call: &Call) -> Result<Tensor> {
    let (view, shape) = strided_view(call, call.inputs[0].shape())?;
    call.pick(&call.inputs[0], &view, &shape)
}

/// `StridedSliceGrad` writes a slice into zeros, and `TensorStridedSliceUpdate` into a copy.
pub(crate) fn strided_write(call: &Call) -> Result<Tensor> {
    let (is_gradient, values) = (call.op() == Op::StridedSliceGrad, &call.inputs[4]);
    let shape = if is_gradient { call.shape(0)? } else { call.inputs[0].shape().into() };
    let (view, sliced) = strided_view(call, &shape)?;
    let values = match broadcast_shapes(values.shape(), &sliced) {
        _ if values.shape() == &sliced[..] => values,
        Some(shape) if shape == sliced && !is_gradient && call.mode == Mode::Run => {
            &call.viewed(values, &View::of(values.shape()).broadcast(&sliced))?
        }
        _ => return Err(EvalError::Unsupported("values of another shape than the slice")),
    };
    let mut out = if is_gradient { call.zeros(values.dtype(), &shape)? } else { call.copy(&call.inputs[0])? };
    out.write(&view, values);
    out.finish()
}

/// Reads an input of shape `[count, 2]`: the padding before and after each axis.
pub(crate) fn pads(call: &Call, input: usize, count: usize) -> Result<Vec<[usize; 2]>> {
    call.ints_shaped(input, &[count, 2])?.chunks(2).map(|pair| Ok([size(pair[0])?, size(pair[1])?])).collect()
}

pub(crate) fn pad(call: &Call) -> Result<Tensor> {
    let (x, value) = (&call.inputs[0], call.inputs.get(2));
    limit_rank(x.rank(), 6)?;
    require_shapes(value.is_none_or(|value| value.rank() == 0))?;
    padded(call, x, &pads(call, 1, x.rank())?, value)
}

fn padded_shape(x: &Tensor, pads: &[[usize; 2]]) -> Dims {
    x.shape().iter().zip(pads).map(|(size, [before, after])| size.saturating_add(before + after)).collect()
}

pub(super) fn padded(call: &Call, x: &Tensor, pads: &[[usize; 2]], value: Option<&Tensor>) -> Result<Tensor> {
    let shape = padded_shape(x, pads);
    if x.shape() == &shape[..] {
        return Ok(x.clone());
    }
    let mut out = value.map_or_else(|| call.zeros(x.dtype(), &shape), |value| call.filled(value, &shape))?;
    let inside = (0..x.rank()).fold(View::of(&shape), |view, at| view.narrowed(at, pads[at][0], x.shape()[at]));
    out.write(&inside, x);
    out.finish()
}

pub(crate) fn mirror_pad(call: &Call) -> Result<Tensor> {
    let (mut x, mode) = (call.inputs[0].clone(), call.text("mode")?);
    require(matches!(mode, "REFLECT" | "SYMMETRIC"), "mode is invalid")?;
    limit_rank(x.rank(), 5)?;
    let (pads, edge) = (pads(call, 1, x.rank())?, usize::from(mode == "REFLECT"));
    for (at, [before, after]) in pads.into_iter().enumerate() {
        let size = x.shape()[at];
        require(before.max(after) + edge <= size, "the padding is wider than the axis")?;
        if before + after > 0 {
            call.reserve(before + size + after, size_of::<usize>())?;
            let positions = (edge..edge + before).rev().chain(0..size).chain((size - edge - after..size - edge).rev());
            x = take(call, &x, at, &positions.collect::<Vec<_>>())?;
        }
    }
    Ok(x)
}
