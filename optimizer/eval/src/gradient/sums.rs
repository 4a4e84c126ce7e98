//! Gradients of ops that repeat elements, so that each element gets the sum of its copies' gradients.

use grapline_ir::{DType, Dims, Op, Tensor};

use crate::{
    Call,
    array::slice::pads,
    buffer::typed,
    call::{dims, index, size},
    error::{BAD_SHAPES, Result, require, require_shapes},
    features::sparse::sums_by_row,
    index::gather::take,
    reduce::{Reducer, reduce},
};

pub(crate) fn bias_add(call: &Call) -> Result<Tensor> {
    let (x, format) = (&call.inputs[0], call.text("data_format")?);
    require_shapes(x.rank() >= 2)?;
    require(matches!(format, "NHWC" | "NCHW"), "data_format is invalid")?;
    let channels = if format == "NCHW" { 1 } else { x.rank() - 1 };
    reduce(call, Reducer::Sum, x, &(0..x.rank()).map(|axis| axis != channels).collect::<Vec<_>>())
}

/// The gradient of an op that only copies elements. `forward` is run on their indices, to see where each goes.
fn of_copies(call: &Call, shape: &[usize], forward: &dyn Fn(Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let (gradient, mut indices) = (&call.inputs[0], call.zeroed::<i64>(shape)?);
    (0..).zip(&mut indices).for_each(|(at, index)| *index = at);
    let (count, sources) = (indices.len(), forward(Tensor::new(shape, indices))?);
    require_shapes(sources.shape() == gradient.shape())?;
    let (terms, sources) = (gradient.reshaped(&[gradient.count()])?, typed::<i64>(&sources)?);
    Ok(sums_by_row(call, &terms, sources.iter().map(|&at| Some(at as usize)), count)?.reshaped(shape)?)
}

pub(crate) fn mirror_pad(call: &Call) -> Result<Tensor> {
    let padded = call.inputs[0].shape();
    let inner = |(size, [before, after]): (&usize, [usize; 2])| size.checked_sub(before + after).ok_or(BAD_SHAPES);
    let shape = padded.iter().zip(pads(call, 1, padded.len())?).map(inner).collect::<Result<Dims>>()?;
    let pad = call.operation.clone().with_op(Op::MirrorPad).with("T", DType::I64);
    of_copies(call, &shape, &|indices| call.nested(&pad, &[indices, call.inputs[1].clone()]))
}

pub(crate) fn resize_nearest(call: &Call) -> Result<Tensor> {
    let (&[batch, height, width, channels], sizes) = (call.inputs[0].shape(), call.shape(1)?) else {
        return Err(BAD_SHAPES);
    };
    let resize = call.operation.clone().with_op(Op::ResizeNearestNeighbor).with("T", DType::I64);
    let resized = call.int_tensor(DType::I32, &[2], &[height as i64, width as i64])?;
    of_copies(call, &dims(&[&[batch], &sizes, &[channels]]), &|indices| {
        call.nested(&resize, &[indices, resized.clone()])
    })
}

/// The `SparseSegment` gradients. `V2` returns only the rows that were read, and their indices.
pub(crate) fn sparse_segments(call: &Call) -> Result<Vec<Tensor>> {
    use Op::*;
    let (gradient, rows, chosen) = (&call.inputs[0], size(call.scalar(3)?)?, call.vector(1)?);
    let (&count, slice) = gradient.shape().split_first().ok_or(BAD_SHAPES)?;
    let ids = call.ints_shaped(2, &[chosen.len()])?.into_iter().map(|id| index(id, count));
    let (ids, mut sizes) = (ids.collect::<Result<Vec<_>>>()?, call.zeroed::<f64>(&[count])?);
    ids.iter().for_each(|&id| sizes[id] += 1.0);
    let weight = |&id: &usize| match call.op() {
        SparseSegmentMeanGrad | SparseSegmentMeanGradV2 => 1.0 / sizes[id],
        SparseSegmentSqrtNGrad | SparseSegmentSqrtNGradV2 => 1.0 / sizes[id].sqrt(),
        _ => 1.0,
    };
    let shape = dims(&[&[ids.len()], &vec![1; slice.len()]]);
    let weights = call.float_tensor(gradient.dtype(), &shape, ids.iter().map(weight).collect())?;
    let terms = call.apply(Mul, &[&take(call, gradient, 0, &ids)?, &weights])?;
    let targets = chosen.iter().map(|&row| index(row, rows).map(Some)).collect::<Result<Vec<_>>>()?;
    if call.operation.output_count() == Some(1) {
        return Ok(vec![sums_by_row(call, &terms, targets.into_iter(), rows)?]);
    }
    let mut distinct = chosen.clone();
    distinct.sort_unstable();
    distinct.dedup();
    let sums = sums_by_row(call, &terms, chosen.iter().map(|row| distinct.binary_search(row).ok()), distinct.len())?;
    Ok(vec![sums, call.int_tensor(call.inputs[1].dtype(), &[distinct.len()], &distinct)?])
}
