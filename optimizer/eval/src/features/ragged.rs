//! `RaggedTensorToTensor`.

use grapline_ir::{Dims, Tensor};

use crate::{
    Call, EvalError,
    buffer::checked_count,
    call::{index, size},
    error::{BAD_SHAPES, Result, require, require_shapes},
    geometry::broadcast_shapes,
    index::scatter::write_slices,
    view::View,
};

const BAD_PARTITION: &str = "a row partition is malformed";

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
