//! `ArgMax`, `TopKV2`, `Unique` and other kernels that compare elements.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use grapline_ir::{Bool, DType, Op, Tensor};

use crate::{
    Call, Mode,
    buffer::RawBytes,
    call::{axis, dims, product, size},
    elementwise::{Loop, cast::converted},
    error::{Result, limit_rank, require, require_shapes},
    index::gather::take,
    number::{Float, Real, elements, with_type},
};

const NEGATIVE_ZERO: u64 = u64::MAX >> 1;
const POSITIVE_ZERO: u64 = 1 << 63;
/// Sorts below every float. Folding has already declined a NaN by this point.
const NAN: u64 = 0;

/// Integer sort keys for the elements of all `tensors`, concatenated.
fn keys(call: &Call, tensors: &[Tensor]) -> Result<Vec<u64>> {
    let (dtype, mut keys) = (tensors[0].dtype(), Vec::new());
    for tensor in tensors {
        let (numbers, flip) = match dtype {
            _ if dtype.is_float() => {
                // A NaN loses every comparison.
                let of_nan = if call.op() == Op::ArgMin { !NAN } else { NAN };
                let function = with_type!(dtype, T in floats => match call.mode {
                    Mode::Fold => Loop::unary(float_key::<T>),
                    Mode::Run => Loop::unary(move |x: T| float_key(x.double() + 0.0).or(Some(of_nan))),
                });
                (function.declining("a NaN or a denormal is compared").apply(call, &[tensor], DType::U64)?, 0)
            }
            _ if dtype.is_signed_integer() => (converted(call, tensor, DType::I64)?, POSITIVE_ZERO),
            _ => (converted(call, tensor, DType::U64)?, 0),
        };
        call.reserve(tensor.count(), size_of::<u64>())?;
        keys.extend(elements::<u64>(numbers.data()).map(|number| number ^ flip));
    }
    let has_both_zeros = dtype.is_float() && keys.contains(&NEGATIVE_ZERO) && keys.contains(&POSITIVE_ZERO);
    call.mode.decline_if(has_both_zeros, "zeros of both signs are compared")?;
    Ok(keys)
}

fn float_key<T: Float>(x: T) -> Option<u64> {
    let (value, bits) = (x.double(), x.double().to_bits());
    (!value.is_nan() && !x.is_denormal()).then_some(if value.is_sign_negative() { !bits } else { bits | POSITIVE_ZERO })
}

/// A NaN equals nothing, not even itself.
fn is_nan(x: &Tensor, key: u64) -> bool {
    x.dtype().is_float() && key == NAN
}

/// `ArgMax` and `ArgMin`. On a tie, the first element wins.
pub(crate) fn arg_extreme(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    let axis = axis(call.scalar(1)?, x.rank())?;
    let (length, inner) = (x.shape()[axis], product(&x.shape()[axis + 1..]));
    require(length > 0, "the axis is empty")?;
    limit_rank(x.rank(), 7)?;
    let (keys, flip) = (keys(call, &call.inputs[..1])?, if call.op() == Op::ArgMax { u64::MAX } else { 0 });
    // On a CPU, TensorFlow starts at index 0 with the lowest finite float (for `ArgMin`, the highest), and moves only
    // to a strictly better element. XLA does not.
    let start = match x.dtype().is_float() {
        true => with_type!(x.dtype(), T in floats => float_key(if flip == 0 { T::HIGHEST } else { T::LOWEST })),
        false => None,
    };
    let winner = |position: usize| {
        let first = position / inner * length * inner + position % inner;
        let (rank, step) = (0..length).map(|step| (keys[first + step * inner] ^ flip, step)).min().unwrap_or_default();
        let is_missed = step > 0 && start.is_some_and(|start| rank >= start ^ flip);
        call.mode.decline_if(is_missed, "the extreme finite float is compared with an infinity")?;
        Ok(if is_missed { 0 } else { step as i64 })
    };
    let winners = (0..x.count() / length).map(winner).collect::<Result<Vec<_>>>()?;
    call.int_tensor(call.dtype("output_type")?, &dims(&[&x.shape()[..axis], &x.shape()[axis + 1..]]), &winners)
}

pub(crate) fn top_k(call: &Call) -> Result<Vec<Tensor>> {
    let (x, k) = (&call.inputs[0], size(call.scalar(1)?)?);
    let (outer, length) = x.shape().split_at(axis(-1, x.rank())?);
    require(k <= length[0], "k is larger than the last axis")?;
    call.mode.decline_if(k > 1 && !call.flag("sorted")?, "the order of an unsorted result")?;
    call.charge(x.count(), 16)?;
    call.reserve(length[0].min(x.count()) + 2 * product(outer) * k, size_of::<usize>())?;
    let (keys, mut positions) = (keys(call, &call.inputs[..1])?, Vec::new());
    for first in (0..keys.len()).step_by(length[0].max(1)) {
        let mut row: Vec<_> = (first..first + length[0]).collect();
        row.sort_by_key(|&position| Reverse(keys[position]));
        positions.extend(&row[..k]);
    }
    let (shape, indices) = (dims(&[outer, &[k]]), positions.iter().map(|position| (position % length[0]) as i64));
    let indices = call.int_tensor(call.dtype("index_type")?, &shape, &indices.collect::<Vec<_>>())?;
    Ok(vec![take(call, &x.reshaped(&[x.count()])?, 0, &positions)?.reshaped(&shape)?, indices])
}

pub(crate) fn unique(call: &Call) -> Result<Vec<Tensor>> {
    let (x, dtype) = (&call.inputs[0], call.dtype("out_idx")?);
    require_shapes(x.rank() == 1)?;
    call.reserve(x.count(), 5 * size_of::<u64>())?;
    let (mut groups, mut firsts, mut counts, mut indices) = (HashMap::new(), Vec::new(), Vec::new(), Vec::new());
    for (position, key) in keys(call, call.inputs)?.into_iter().enumerate() {
        let group = if is_nan(x, key) { firsts.len() } else { *groups.entry(key).or_insert(firsts.len()) };
        if group == firsts.len() {
            firsts.push(position);
            counts.push(0);
        }
        counts[group] += 1;
        indices.push(group as i64);
    }
    let mut outputs = vec![take(call, x, 0, &firsts)?, call.int_tensor(dtype, x.shape(), &indices)?];
    if call.op() == Op::UniqueWithCounts {
        outputs.push(call.int_tensor(dtype, &[counts.len()], &counts)?);
    }
    Ok(outputs)
}

pub(crate) fn list_diff(call: &Call) -> Result<Vec<Tensor>> {
    let x = &call.inputs[0];
    require_shapes(x.rank() == 1 && call.inputs[1].rank() == 1)?;
    let keys = keys(call, call.inputs)?;
    call.reserve(keys.len(), 2 * size_of::<u64>())?;
    let removed: HashSet<_> = keys[x.count()..].iter().filter(|&&key| !is_nan(x, key)).collect();
    let positions: Vec<_> = (0..x.count()).filter(|&position| !removed.contains(&keys[position])).collect();
    let indices: Vec<_> = positions.iter().map(|&position| position as i64).collect();
    Ok(vec![take(call, x, 0, &positions)?, call.int_tensor(call.dtype("out_idx")?, &[positions.len()], &indices)?])
}

/// `Where`: the coordinates of the elements that are not zero.
pub(crate) fn nonzero(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    limit_rank(x.rank(), 8)?;
    require_shapes(x.rank() > 0)?;
    let marks = converted(call, x, DType::Bool)?;
    let positions = elements::<Bool>(marks.data()).enumerate().filter(|(_, mark)| mark.get());
    let mut out = call.zeros(DType::I64, &[positions.clone().count(), x.rank()])?;
    for ((mut position, _), row) in positions.zip(out.bytes.as_chunks_mut().0.chunks_mut(x.rank())) {
        for (coordinate, size) in row.iter_mut().zip(x.shape()).rev() {
            *coordinate = ((position % size) as i64).to_le_bytes();
            position /= size;
        }
    }
    out.finish()
}
