//! Bucketizing, sorted search and bin counts.

use grapline_ir::{DType, Op, Tensor};

use super::{entries::Sparse, ragged::row_splits, sparse::sums_by_row};
use crate::{
    Call,
    array::generate::one,
    buffer::{checked_count, typed},
    call::size,
    elementwise::cast::converted,
    error::{BAD_SHAPES, Result, require, require_shapes},
    number::{Real, with_type},
};

pub(crate) fn bucketize(call: &Call) -> Result<Tensor> {
    let (x, boundaries) = (&call.inputs[0], call.operation.floats("boundaries").ok_or(BAD_SHAPES)?);
    require(boundaries.is_sorted(), "the boundaries are not sorted")?;
    call.charge(x.count(), 16)?;
    // As in a C comparison, an integer is converted to a float first.
    let values = converted(
        call,
        &converted(call, x, if x.dtype() == DType::F64 { DType::F64 } else { DType::F32 })?,
        DType::F64,
    )?;
    let bucket = |value: &f64| boundaries.partition_point(|&it| value.is_nan() || f64::from(it) <= *value) as i32;
    Ok(Tensor::new(x.shape(), typed::<f64>(&values)?.iter().map(bucket).collect()))
}

/// `UpperBound` and `LowerBound`.
pub(crate) fn search(call: &Call) -> Result<Tensor> {
    let (sorted, values) = (&call.inputs[0], &call.inputs[1]);
    require_shapes(sorted.rank() == 2 && values.rank() == 2 && sorted.shape()[0] == values.shape()[0])?;
    call.reserve(values.count(), size_of::<i64>())?;
    let positions =
        with_type!(values.dtype(), T in reals => positions::<T>(call.op() == Op::UpperBound, sorted, values)?);
    call.int_tensor(call.dtype("out_type")?, values.shape(), &positions)
}

fn positions<T: Real>(is_upper: bool, sorted: &Tensor, values: &Tensor) -> Result<Vec<i64>> {
    let (length, per_row, sorted) = (sorted.shape()[1], values.shape()[1], typed::<T>(sorted)?);
    let position = |(at, value): (usize, &T)| {
        let is_below = |a: &T, b: &T| a.wide() < b.wide();
        let row = &sorted[at / per_row * length..][..length];
        row.partition_point(|it| if is_upper { !is_below(value, it) } else { is_below(it, value) }) as i64
    };
    Ok(typed::<T>(values)?.iter().enumerate().map(position).collect())
}

/// `Bincount` and `DenseBincount`.
pub(crate) fn bincount(call: &Call) -> Result<Tensor> {
    let (x, bins) = (&call.inputs[0], size(call.scalar(1)?)?);
    let is_dense = call.op() == Op::DenseBincount;
    require_shapes(!is_dense || x.rank() <= 2)?;
    let (shape, per_row) = match *x.shape() {
        [rows, columns] if is_dense => (vec![rows, bins], columns),
        _ => (vec![bins], x.count()),
    };
    counts(call, 0, &shape, &|at| Ok(at / per_row))
}

pub(crate) fn ragged_bincount(call: &Call) -> Result<Tensor> {
    let (count, bins) = (call.inputs[1].count(), size(call.scalar(2)?)?);
    let splits = row_splits(call, 0, count)?;
    require_shapes(splits.last() == Some(&count))?;
    counts(call, 1, &[splits.len() - 1, bins], &|at| Ok(splits.partition_point(|&split| split <= at) - 1))
}

pub(crate) fn sparse_bincount(call: &Call) -> Result<Tensor> {
    let (x, bins) = (Sparse::read(call, 0)?.in_bounds()?, size(call.scalar(3)?)?);
    match x.shape[..] {
        [_] => counts(call, 1, &[bins], &|_| Ok(0)),
        _ => counts(call, 1, &[x.shape[0], bins], &|at| size(x.indices[at][0])),
    }
}

/// Counts the values of an input into the last axis of `shape`. `row` maps each to its row. The last input has weights.
fn counts(call: &Call, input: usize, shape: &[usize], row: &dyn Fn(usize) -> Result<usize>) -> Result<Tensor> {
    let (x, weights, bins) = (&call.inputs[input], &call.inputs[call.inputs.len() - 1], shape[shape.len() - 1]);
    require_shapes(weights.count() == 0 || weights.shape() == x.shape())?;
    let total = checked_count(shape)?;
    let bin = |(at, value)| {
        let (row, bin) = (row(at)?, size(value)?);
        Ok((bin < bins).then(|| row * bins + bin))
    };
    let positions = (0..).zip(call.ints(input)?).map(bin).collect::<Result<Vec<_>>>()?;
    let (dtype, is_binary) = (weights.dtype(), call.operation.flag("binary_output") == Some(true));
    let ones = || call.filled(&one(dtype)?, x.shape())?.finish();
    let terms = if weights.count() == 0 || is_binary { ones()? } else { weights.clone() };
    let sums = sums_by_row(call, &terms.reshaped(&[x.count()])?, positions.into_iter(), total)?.reshaped(shape)?;
    if is_binary { call.apply(Op::Sign, &[&sums]) } else { Ok(sums) }
}

/// `HistogramFixedWidth`. A value outside the range counts in the nearest bin.
pub(crate) fn histogram(call: &Call) -> Result<Tensor> {
    let (values, bins) = (call.floats(0)?, size(call.scalar(2)?)?);
    let (&[low, high], 1) = (&call.floats(1)?[..], call.inputs[1].rank()) else { return Err(BAD_SHAPES) };
    require(low < high && bins > 0, "the range is empty, or there are no bins")?;
    require(!values.iter().any(|value| value.is_nan()), "a value is NaN")?;
    let (mut counts, step) = (call.zeroed::<i64>(&[bins])?, high / bins as f64 - low / bins as f64);
    values.iter().for_each(|value| counts[(((value - low) / step) as usize).min(bins - 1)] += 1);
    call.int_tensor(call.dtype("dtype")?, &[bins], &counts)
}
