//! Reordering and repeating elements.

use grapline_ir::{Dims, Op, Tensor};

use crate::{
    Call, EvalError,
    buffer::{RawBytes, checked_count},
    call::{axis, index, size},
    elementwise::complex::conjugate,
    error::{Result, decline_if, limit_rank, require, require_shapes},
    geometry::{SliceRange, broadcast_shapes, permutation},
    index::gather::take,
    view::{Axis, View},
};

const NO_PERMUTATION: EvalError = EvalError::Invalid("the input is not a valid permutation");

pub(crate) fn transpose(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    limit_rank(x.rank(), 8)?;
    let from_front = |value| axis(value, x.rank()).map(|axis| axis as i64);
    let axes: Vec<_> = call.ints_shaped(1, &[x.rank()])?.into_iter().map(from_front).collect::<Result<_>>()?;
    let moved = call.viewed(x, &View::of(x.shape()).permuted(&permutation(&axes).ok_or(NO_PERMUTATION)?))?;
    if call.op() == Op::ConjugateTranspose { conjugate(call, &moved) } else { Ok(moved) }
}

pub(crate) fn invert_permutation(call: &Call) -> Result<Tensor> {
    let mut values = call.vector(0)?;
    for (position, target) in permutation(&values).ok_or(NO_PERMUTATION)?.into_iter().enumerate() {
        values[target] = position as i64;
    }
    call.int_tensor(call.inputs[0].dtype(), &[values.len()], &values)
}

fn flipped(view: View, axis: usize) -> View {
    let span = SliceRange { begin: None, end: None, stride: -1 }.resolve(view.axes[axis].size);
    view.stepped(axis, span)
}

pub(crate) fn reverse(call: &Call) -> Result<Tensor> {
    let (x, mut axes) = (&call.inputs[0], Dims::new());
    limit_rank(x.rank(), 8)?;
    if call.op() == Op::Reverse {
        require_shapes(call.inputs[1].shape() == [x.rank()] && x.shape().first() != Some(&0))?;
        axes.extend((0..x.rank()).filter(|&axis| call.inputs[1].data()[axis] != 0));
    } else {
        for value in call.vector(1)? {
            let axis = axis(value, x.rank())?;
            require(!axes.contains(&axis), "an axis is repeated")?;
            axes.push(axis);
        }
    }
    call.viewed(x, &axes.into_iter().fold(View::of(x.shape()), flipped))
}

pub(crate) fn reverse_sequence(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    let (time, batch) = (index(call.int("seq_dim")?, x.rank())?, index(call.int("batch_dim")?, x.rank())?);
    require(time != batch, "an axis is repeated")?;
    limit_rank(x.rank(), 5)?;
    let mut out = call.copy(x)?;
    for (member, length) in call.ints_shaped(1, &[x.shape()[batch]])?.into_iter().enumerate() {
        let length = index(length, x.shape()[time] + 1)?;
        let sequence = View::of(x.shape()).narrowed(batch, member, 1).narrowed(time, 0, length);
        out.write(&sequence, &call.viewed(x, &flipped(sequence.clone(), time))?);
    }
    out.finish()
}

pub(crate) fn roll(call: &Call) -> Result<Tensor> {
    let mut x = call.inputs[0].clone();
    require_shapes(x.rank() > 0 && call.inputs[1].shape() == call.inputs[2].shape())?;
    for (shift, value) in call.scalar_or_vector(1)?.into_iter().zip(call.ints(2)?) {
        let axis = axis(value, x.rank())?;
        decline_if(shift.unsigned_abs() >= 1 << 30, "a shift may overflow")?;
        if x.count() > 0 {
            let length = x.shape()[axis];
            let first = (-shift).rem_euclid(length as i64) as usize;
            call.reserve(length, size_of::<usize>())?;
            x = take(call, &x, axis, &(first..length).chain(0..first).collect::<Vec<_>>())?;
        }
    }
    Ok(x)
}

pub(crate) fn tile(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    let (mut view, mut shape) = (View::of(&[]), Dims::new());
    for (own, times) in View::of(x.shape()).axes.into_iter().zip(call.ints_shaped(1, &[x.rank()])?) {
        view.axes.extend([Axis { size: size(times)?, stride: 0 }, own]);
        shape.push(own.size.saturating_mul(times as usize));
    }
    call.pick(x, &view, &shape)
}

pub(crate) fn broadcast_to(call: &Call) -> Result<Tensor> {
    let (x, shape) = (&call.inputs[0], call.shape(1)?);
    checked_count(&shape)?;
    require_shapes(broadcast_shapes(x.shape(), &shape).as_ref() == Some(&shape))?;
    if x.count() > 1 && x.shape() != &shape[..] {
        limit_rank(shape.len(), 5)?;
    }
    call.viewed(x, &View::of(x.shape()).broadcast(&shape))
}
