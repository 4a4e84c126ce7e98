//! The sparse ops that embedding lookups use.

use grapline_ir::{Bool, DType, Op, Tensor};

use crate::{
    Call,
    array::join::joined,
    buffer::checked_count,
    call::{dims, index, size, sizes_with_inferred},
    elementwise::cast::converted,
    error::{BAD_SHAPES, Result, require, require_shapes},
    index::{gather::take, scatter::write_slices},
    reduce::Reducer,
    view::View,
};

/// The sparse indices in the first input, flattened, and the number of entries.
fn coordinates(call: &Call, rank: usize) -> Result<(Vec<i64>, usize)> {
    match *call.inputs[0].shape() {
        [count, own] if own == rank => Ok((call.ints(0)?, count)),
        _ => Err(BAD_SHAPES),
    }
}

pub(crate) fn reshape(call: &Call) -> Result<Vec<Tensor>> {
    let (old, wanted) = (call.shape(1)?, call.vector(2)?);
    let ((coordinates, count), total) = (coordinates(call, old.len())?, checked_count(&old)?);
    let (mut new, inferred) = sizes_with_inferred(&wanted, 1)?;
    if let Some(inferred) = inferred {
        new[inferred] = total.checked_div(checked_count(&new)?).ok_or(BAD_SHAPES)?;
    }
    require_shapes(checked_count(&new)? == total && (total > 0 || count == 0 || old == new))?;
    let mut moved = call.zeroed::<i64>(&[count, new.len()])?;
    for (number, moved) in moved.chunks_mut(new.len().max(1)).enumerate() {
        let own = coordinates[number * old.len()..].iter().zip(&old);
        let mut position =
            own.fold(0i64, |position, (&value, &size)| position.wrapping_mul(size as i64).wrapping_add(value));
        for (value, &size) in moved.iter_mut().zip(&new).skip(1).rev() {
            (*value, position) = (position % size.max(1) as i64, position / size.max(1) as i64);
        }
        moved[0] = position;
    }
    let indices = if old == new { call.inputs[0].clone() } else { Tensor::new(&[count, new.len()], moved) };
    Ok(vec![indices, Tensor::vector(new.into_iter().map(|size| size as i64).collect())])
}

pub(crate) fn fill_empty_rows(call: &Call) -> Result<Vec<Tensor>> {
    let (values, shape, default) = (&call.inputs[1], call.shape(2)?, &call.inputs[3]);
    let (rank, (coordinates, count)) = (shape.len(), coordinates(call, shape.len())?);
    require_shapes(rank > 0 && values.shape() == [count] && default.rank() == 0)?;
    call.reserve(shape[0], size_of::<Vec<usize>>() + (rank + 1) * size_of::<i64>())?;
    let mut rows = vec![Vec::new(); shape[0]];
    for (number, coordinate) in coordinates.chunks(rank).enumerate() {
        rows[index(coordinate[0], shape[0])?].push(number);
    }
    let (mut indices, mut sources, mut new_positions) = (Vec::new(), Vec::new(), vec![0; count]);
    for (row, members) in rows.iter().enumerate() {
        if members.is_empty() {
            indices.extend((0..rank).map(|axis| if axis == 0 { row as i64 } else { 0 }));
            sources.push(count);
        }
        for &number in members {
            indices.extend(&coordinates[number * rank..][..rank]);
            new_positions[number] = sources.len() as i64;
            sources.push(number);
        }
    }
    Ok(vec![
        Tensor::new::<i64>(&[sources.len(), rank], indices),
        take(call, &joined(call, &[values.clone(), default.reshaped(&[1])?], 0)?, 0, &sources)?,
        Tensor::vector(rows.iter().map(|members| Bool::from(members.is_empty())).collect()),
        Tensor::vector(new_positions),
    ])
}

/// `SparseSegmentSum`, `SparseSegmentMean` and `SparseSegmentSqrtN`.
pub(crate) fn segments(call: &Call) -> Result<Tensor> {
    let (x, chosen) = (&call.inputs[0], call.vector(1)?);
    let (&rows, slice) = x.shape().split_first().ok_or(BAD_SHAPES)?;
    let ids = call.ints_shaped(2, &[chosen.len()])?;
    require(ids.is_sorted(), "the segment ids are not sorted")?;
    let count =
        if call.inputs.len() > 3 { call.scalar(3)? } else { ids.last().map_or(0, |last| last.saturating_add(1)) };
    let mut sizes = call.zeroed::<f64>(&[size(count)?])?;
    for &id in &ids {
        sizes[index(id, count as usize)?] += 1.0;
    }
    let chosen = chosen.into_iter().map(|row| index(row, rows)).collect::<Result<Vec<_>>>()?;
    let wide = if x.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let terms = converted(call, &take(call, x, 0, &chosen)?, wide)?;
    let sums = sums_by_row(call, &terms, ids.iter().map(|&id| Some(id as usize)), sizes.len())?;
    let divisor = |size: &f64| match call.op() {
        Op::SparseSegmentMean | Op::SparseSegmentMeanWithNumSegments => size.max(1.0),
        Op::SparseSegmentSqrtN | Op::SparseSegmentSqrtNWithNumSegments => size.max(1.0).sqrt(),
        _ => 1.0,
    };
    let divisors = Tensor::new(&dims(&[&[sizes.len()], &vec![1; slice.len()]]), sizes.iter().map(divisor).collect());
    converted(call, &call.apply(Op::Div, &[&sums, &converted(call, &divisors, wide)?])?, x.dtype())
}

/// `SparseTensorDenseMatMul`: each entry scales a row of the dense matrix, and adds it to a row of the result.
pub(crate) fn dense_matmul(call: &Call) -> Result<Tensor> {
    let (values, mut shape, dense) = (&call.inputs[1], call.shape(2)?, &call.inputs[3]);
    let (coordinates, count) = coordinates(call, 2)?;
    require_shapes(shape.len() == 2 && dense.rank() == 2 && values.shape() == [count])?;
    let [flips_sparse, flips_dense] = [call.flag("adjoint_a")?, call.flag("adjoint_b")?].map(usize::from);
    shape.rotate_left(flips_sparse);
    let dense = call.viewed(dense, &View::of(dense.shape()).permuted(&[flips_dense, 1 - flips_dense]))?;
    require_shapes(dense.shape()[0] == shape[1])?;
    let along = |axis: usize| coordinates.chunks(2).map(|pair| index(pair[axis ^ flips_sparse], shape[axis])).collect();
    let (rows, columns): (Result<Vec<_>>, Result<Vec<_>>) = (along(0), along(1));
    let terms = call.apply(Op::Mul, &[&take(call, &dense, 0, &columns?)?, &values.reshaped(&[count, 1])?])?;
    sums_by_row(call, &terms, rows?.into_iter().map(Some), shape[0])
}

/// A tensor of `count` rows, with each row of `terms` added to its target row. A target of `None` drops the row.
pub(crate) fn sums_by_row(
    call: &Call,
    terms: &Tensor,
    positions: impl ExactSizeIterator<Item = Option<usize>>,
    count: usize,
) -> Result<Tensor> {
    let mut out = call.zeros(terms.dtype(), &dims(&[&[count], &terms.shape()[1..]]))?;
    write_slices(&mut out, positions, terms, Some(&Reducer::Sum.step(terms.dtype(), call.mode)?))?;
    out.finish()
}
