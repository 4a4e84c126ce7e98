//! Bucketizing, sorted search and bin counts.

use grapline_ir::{DType, Op, Tensor};

use super::sparse::sums_by_row;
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
    let (x, bins, weights) = (&call.inputs[0], size(call.scalar(1)?)?, &call.inputs[2]);
    let is_dense = call.op() == Op::DenseBincount;
    require_shapes((weights.count() == 0 || weights.shape() == x.shape()) && (!is_dense || x.rank() <= 2))?;
    let (shape, per_row) = match *x.shape() {
        [rows, columns] if is_dense => (vec![rows, bins], columns),
        _ => (vec![bins], x.count()),
    };
    let total = checked_count(&shape)?;
    let bin = |(at, value)| size(value).map(|bin| (bin < bins).then(|| at / per_row * bins + bin));
    let positions = (0..).zip(call.ints(0)?).map(bin).collect::<Result<Vec<_>>>()?;
    let (dtype, is_binary) = (weights.dtype(), call.operation.flag("binary_output") == Some(true));
    let ones = || call.filled(&one(dtype)?, x.shape())?.finish();
    let terms = if weights.count() == 0 || is_binary { ones()? } else { weights.clone() };
    let sums = sums_by_row(call, &terms.reshaped(&[x.count()])?, positions.into_iter(), total)?.reshaped(&shape)?;
    if is_binary { call.apply(Op::Sign, &[&sums]) } else { Ok(sums) }
}
