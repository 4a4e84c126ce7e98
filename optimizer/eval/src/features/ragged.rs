//! Ragged tensors: building, gathering and converting them.

use grapline_ir::{DType, Dims, Tensor};

use super::{entries::Sparse, sparse};
use crate::{
    Call, EvalError,
    buffer::checked_count,
    call::{index, size},
    error::{BAD_SHAPES, Result, require, require_shapes},
    geometry::broadcast_shapes,
    index::{gather::take, scatter::write_slices},
    number::FloatFormat,
    view::View,
};

const BAD_PARTITION: &str = "a row partition is malformed";

/// An input that splits at most `count` values into rows.
pub(crate) fn row_splits(call: &Call, input: usize, count: usize) -> Result<Vec<usize>> {
    let splits = call.vector(input)?;
    require(splits.first() == Some(&0) && splits.is_sorted(), BAD_PARTITION)?;
    splits.into_iter().map(|split| index(split, count + 1)).collect()
}

/// The splits of rows that have these lengths.
pub(crate) fn splits_of(call: &Call, dtype: DType, lengths: &[usize]) -> Result<Tensor> {
    let mut splits = vec![0];
    lengths.iter().for_each(|&length| splits.push(splits[splits.len() - 1] + length as i64));
    call.int_tensor(dtype, &[splits.len()], &splits)
}

/// The first `count` inputs, which partition the next one, outermost first.
fn nested_splits(call: &Call, count: usize) -> Result<Vec<Vec<usize>>> {
    let rows = |input: usize| match call.inputs[input].shape().first() {
        Some(&length) => Ok(length.saturating_sub((input < count).into())),
        None => Err(BAD_SHAPES),
    };
    (0..count).map(|input| row_splits(call, input, rows(input + 1)?)).collect()
}

/// For each ragged axis, the length of each row.
fn row_lengths(call: &Call) -> Result<Vec<Vec<usize>>> {
    let kinds = call.operation.strings("row_partition_types").unwrap_or_default();
    require(kinds.len() + 3 == call.inputs.len(), BAD_PARTITION)?;
    let (mut axes, mut rows) = (Vec::new(), None);
    for (input, kind) in (3..).zip(kinds) {
        let lengths = match (&kind[..], rows) {
            (b"FIRST_DIM_SIZE", None) => {
                rows = Some(size(call.single_int(input)?)?);
                continue;
            }
            (b"ROW_SPLITS", _) => {
                let splits = call.vector(input)?;
                require(splits.first() == Some(&0) && splits.is_sorted(), BAD_PARTITION)?;
                splits.windows(2).map(|pair| (pair[1] - pair[0]) as usize).collect()
            }
            (b"VALUE_ROWIDS", Some(rows)) => {
                call.reserve(rows, size_of::<usize>())?;
                let (ids, mut lengths) = (call.vector(input)?, vec![0; rows]);
                require(ids.is_sorted(), BAD_PARTITION)?;
                ids.into_iter().try_for_each(|id| index(id, rows).map(|row| lengths[row] += 1))?;
                lengths
            }
            _ => return Err(EvalError::Unsupported("this kind of row partition")),
        };
        require(rows.is_none_or(|rows| rows == lengths.len()), BAD_PARTITION)?;
        rows = Some(lengths.iter().sum());
        axes.push(lengths);
    }
    require(!axes.is_empty() && rows.as_ref() == call.inputs[1].shape().first(), BAD_PARTITION)?;
    Ok(axes)
}

pub(crate) fn to_dense(call: &Call) -> Result<Tensor> {
    let (values, default, axes) = (&call.inputs[1], &call.inputs[2], row_lengths(call)?);
    let (inner, widths) = (&values.shape()[1..], axes.iter().map(|lengths| lengths.iter().copied().max().unwrap_or(0)));
    let mut shape: Dims = [axes[0].len()].into_iter().chain(widths).chain(inner.iter().copied()).collect();
    if call.inputs[0].rank() > 0 {
        let wanted = call.ints_shaped(0, &[shape.len()])?;
        shape.iter_mut().zip(wanted).for_each(|(size, wanted)| *size = usize::try_from(wanted).unwrap_or(*size));
    }
    require_shapes(shape.ends_with(inner))?;
    checked_count(&shape)?;
    broadcast_shapes(default.shape(), inner).filter(|shape| shape[..] == *inner).ok_or(BAD_SHAPES)?;
    let mut out = call.filled(&call.viewed(default, &View::of(default.shape()).broadcast(inner))?, &shape)?;
    // The output position of each row; `None` if the requested shape cuts it off.
    let mut positions: Vec<_> = (0..axes[0].len()).map(|row| (row < shape[0]).then_some(row)).collect();
    for (lengths, &width) in axes.iter().zip(&shape[1..]) {
        call.reserve(lengths.iter().sum(), size_of::<Option<usize>>())?;
        let members = |(row, &length): (Option<usize>, &usize)| {
            (0..length).map(move |at| row.filter(|_| at < width).map(|row| row * width + at))
        };
        positions = positions.into_iter().zip(lengths).flat_map(members).collect();
    }
    write_slices(&mut out, positions.into_iter(), values, None)?;
    out.finish()
}

/// `RaggedTensorToSparse`.
pub(crate) fn to_sparse(call: &Call) -> Result<Vec<Tensor>> {
    let (values, levels) = (&call.inputs[call.inputs.len() - 1], nested_splits(call, call.inputs.len() - 1)?);
    let mut shape = Dims::from_elem(levels[0].len() - 1, 1);
    let mut indices: Vec<_> = (0..shape[0] as i64).map(|row| vec![row]).collect();
    let mut descend = |indices: &mut Vec<Vec<i64>>, lengths: Vec<usize>, size: usize| {
        require(lengths.len() == indices.len(), BAD_PARTITION)?;
        shape.push(size);
        call.reserve(lengths.iter().sum(), size_of::<Vec<i64>>() + 2 * shape.len() * size_of::<i64>())?;
        let members =
            |(index, length): (Vec<i64>, usize)| (0..length as i64).map(move |at| [&index[..], &[at]].concat());
        *indices = std::mem::take(indices).into_iter().zip(lengths).flat_map(members).collect();
        Ok::<_, EvalError>(())
    };
    for splits in levels {
        let lengths: Vec<_> = splits.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let widest = lengths.iter().copied().max().unwrap_or(0);
        descend(&mut indices, lengths, widest)?;
    }
    require(indices.len() == values.shape()[0], BAD_PARTITION)?;
    for &size in &values.shape()[1..] {
        let lengths = vec![size; indices.len()];
        descend(&mut indices, lengths, size)?;
    }
    Ok(Sparse { indices, values: values.reshaped(&[values.count()])?, shape }.into_outputs().into())
}

/// `RaggedGather`. Each axis of the indices after the first becomes a ragged axis.
pub(crate) fn gather(call: &Call) -> Result<Vec<Tensor>> {
    let (count, dtype) = (call.inputs.len() - 2, call.dtype("Tsplits")?);
    let (levels, shape) = (nested_splits(call, count)?, call.inputs[count + 1].shape());
    require_shapes(!shape.is_empty() && call.int("OUTPUT_RAGGED_RANK")? == (count + shape.len() - 1) as i64)?;
    let mut outputs = Vec::new();
    for axis in 1..shape.len() {
        let rows = checked_count(&shape[..axis])?;
        call.reserve(rows, size_of::<usize>())?;
        outputs.push(splits_of(call, dtype, &vec![shape[axis]; rows])?);
    }
    let mut rows =
        call.ints(count + 1)?.into_iter().map(|row| index(row, levels[0].len() - 1)).collect::<Result<Vec<_>>>()?;
    for splits in levels {
        let lengths: Vec<_> = rows.iter().map(|&row| splits[row + 1] - splits[row]).collect();
        call.reserve(lengths.iter().sum(), size_of::<usize>())?;
        outputs.push(splits_of(call, dtype, &lengths)?);
        rows = rows.into_iter().flat_map(|row| splits[row]..splits[row + 1]).collect();
    }
    outputs.push(take(call, &call.inputs[count], 0, &rows)?);
    Ok(outputs)
}

/// `RaggedRange`. Unlike in `Range`, a delta of the wrong sign gives an empty row.
pub(crate) fn range(call: &Call) -> Result<Vec<Tensor>> {
    let rows = call.inputs.iter().find(|input| input.rank() > 0).map_or(1, Tensor::count);
    require_shapes(call.inputs.iter().all(|input| input.rank() == 0 || input.shape() == [rows]))?;
    let (dtype, mut lengths) = (call.inputs[0].dtype(), Vec::new());
    if dtype.is_integer() {
        let (bounds, mut values) = ([call.ints(0)?, call.ints(1)?, call.ints(2)?], Vec::new());
        for [start, limit, delta] in (0..rows).map(|row| bounds.each_ref().map(|it| it[row % it.len()])) {
            require(delta != 0, "delta is zero")?;
            let span = if (start < limit) == (delta > 0) { start.abs_diff(limit) } else { 0 };
            let length = span.div_ceil(delta.unsigned_abs()) as usize;
            call.reserve(length, size_of::<i64>())?;
            values.extend((0..length as i64).map(|at| start.wrapping_add(at.wrapping_mul(delta))));
            lengths.push(length);
        }
        return Ok(vec![
            splits_of(call, call.dtype("Tsplits")?, &lengths)?,
            call.int_tensor(dtype, &[values.len()], &values)?,
        ]);
    }
    let (bounds, mut values) = ([call.floats(0)?, call.floats(1)?, call.floats(2)?], Vec::new());
    let format = FloatFormat::of(dtype)?;
    for [start, limit, delta] in (0..rows).map(|row| bounds.each_ref().map(|it| it[row % it.len()])) {
        let steps = format.round(format.round(limit - start) / delta).ceil();
        require(delta != 0.0 && steps <= i64::MAX as f64, "delta is zero, or the range is endless")?;
        call.reserve(steps as usize, size_of::<f64>())?;
        values
            .extend(std::iter::successors(Some(start), |value| Some(format.round(value + delta))).take(steps as usize));
        lengths.push(steps as usize);
    }
    Ok(vec![splits_of(call, call.dtype("Tsplits")?, &lengths)?, call.float_tensor(dtype, &[values.len()], values)?])
}

/// `RaggedFillEmptyRows`, as `SparseFillEmptyRows` of a vector.
pub(crate) fn fill_empty_rows(call: &Call) -> Result<Vec<Tensor>> {
    let [ids, values, rows, default] = [0, 1, 2, 3].map(|input| &call.inputs[input]);
    require_shapes(ids.rank() == 1 && rows.rank() == 0)?;
    let inputs = [ids.reshaped(&[ids.count(), 1])?, values.clone(), rows.reshaped(&[1])?, default.clone()];
    let mut outputs = sparse::fill_empty_rows(&Call { inputs: &inputs, ..*call })?;
    outputs[0] = outputs[0].reshaped(&[outputs[0].count()])?;
    Ok(outputs)
}
