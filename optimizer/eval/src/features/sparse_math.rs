//! Arithmetic and reductions on sparse tensors.

use grapline_ir::{DType, Dims, Op, Operation, Tensor};

use super::{
    entries::{Index, Sparse, flat_index},
    sparse::sums_by_row,
};
use crate::{
    Call,
    array::join::joined,
    buffer::checked_count,
    call::axis,
    elementwise::cast::converted,
    error::{BAD_SHAPES, NO_DTYPE, Result, require_shapes},
    geometry::broadcast_shapes,
    index::{gather::take, scatter::write_slices},
    reduce::Reducer,
};

/// The distinct indices in order, and the position of each index among them.
fn grouped(indices: &[Index]) -> (Vec<Index>, Vec<usize>) {
    let mut distinct = indices.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let groups = indices.iter().map(|index| distinct.partition_point(|it| it < index)).collect();
    (distinct, groups)
}

/// Applies an `UnsortedSegment` op.
fn by_group(call: &Call, op: Op, values: &Tensor, groups: &[usize], count: usize) -> Result<Tensor> {
    let operation = Operation::new(op).with("T", values.dtype()).with("Tindices", DType::I64);
    let ids = Tensor::vector(groups.iter().map(|&group| group as i64).collect());
    call.nested(&operation.with("Tnumsegments", DType::I64), &[values.clone(), ids, Tensor::scalar(count as i64)])
}

/// `SparseAdd`. Where both tensors have an entry, a sum whose magnitude is below the threshold is dropped.
pub(crate) fn add(call: &Call) -> Result<Vec<Tensor>> {
    let (a, b) = (Sparse::read(call, 0)?, Sparse::read(call, 3)?);
    require_shapes(a.shape == b.shape && call.inputs[6].rank() == 0)?;
    let (threshold, (indices, groups)) = (call.floats(6)?[0], grouped(&[a.indices, b.indices].concat()));
    let terms = joined(call, &[a.values, b.values], 0)?;
    let sums = sums_by_row(call, &terms, groups.iter().copied().map(Some), indices.len())?;
    let (sizes, mut counts) =
        (converted(call, &sums, DType::F64)?.to_floats().ok_or(NO_DTYPE)?, vec![0; indices.len()]);
    groups.iter().for_each(|&group| counts[group] += 1);
    let (kept, indices): (Vec<_>, _) =
        indices.into_iter().enumerate().filter(|&(at, _)| counts[at] == 1 || threshold <= sizes[at].abs()).unzip();
    Ok(Sparse { indices, values: take(call, &sums, 0, &kept)?, shape: a.shape }.into_outputs().into())
}

/// `SparseSparseMaximum` and `SparseSparseMinimum`. An entry that only one tensor has is compared with 0.
pub(crate) fn extreme(call: &Call) -> Result<Vec<Tensor>> {
    let (a, b) = (Sparse::read(call, 0)?.in_bounds()?, Sparse::read(call, 3)?.in_bounds()?);
    require_shapes(a.shape == b.shape)?;
    let (indices, groups) = grouped(&[a.indices, b.indices].concat());
    let (of_a, of_b) = groups.split_at(a.values.count());
    let spread = |values, groups: &[usize]| sums_by_row(call, values, groups.iter().copied().map(Some), indices.len());
    let op = if call.op() == Op::SparseSparseMaximum { Op::Maximum } else { Op::Minimum };
    let values = call.apply(op, &[&spread(&a.values, of_a)?, &spread(&b.values, of_b)?])?;
    Ok(Sparse { indices, values, shape: a.shape }.into_outputs()[..2].to_vec())
}

/// `SparseTensorDenseAdd`.
pub(crate) fn add_to_dense(call: &Call) -> Result<Tensor> {
    let (a, dense) = (Sparse::read(call, 0)?, &call.inputs[3]);
    require_shapes(&a.shape[..] == dense.shape())?;
    let positions = a.indices.iter().map(|index| flat_index(index, &a.shape).map(Some)).collect::<Result<Vec<_>>>()?;
    let mut out = call.copy(dense)?;
    write_slices(&mut out, positions.into_iter(), &a.values, Some(&Reducer::Sum.step(dense.dtype(), call.mode)?))?;
    out.finish()
}

/// The `SparseDenseCwise` ops. The dense operand is broadcast, and read only where the sparse one has entries.
pub(crate) fn with_dense(call: &Call) -> Result<Tensor> {
    let (a, dense) = (Sparse::read(call, 0)?, &call.inputs[3]);
    broadcast_shapes(&a.shape, dense.shape()).filter(|shape| *shape == a.shape).ok_or(BAD_SHAPES)?;
    checked_count(&a.shape)?;
    let position = |index: &Index| {
        flat_index(index, &a.shape)?;
        let own = index[a.shape.len() - dense.rank()..].iter().zip(dense.shape());
        Ok(own.fold(0, |position, (&value, &size)| position * size + value as usize % size))
    };
    let positions = a.indices.iter().map(position).collect::<Result<Vec<_>>>()?;
    let op = match call.op() {
        Op::SparseDenseCwiseAdd => Op::AddV2,
        Op::SparseDenseCwiseMul => Op::Mul,
        _ => Op::Div,
    };
    call.apply(op, &[&a.values, &take(call, &dense.reshaped(&[dense.count()])?, 0, &positions)?])
}

/// The `SparseReduce` ops. A result without entries is 0, even for a maximum.
pub(crate) fn reduce(call: &Call) -> Result<Vec<Tensor>> {
    let (x, keeps_dims) = (Sparse::read(call, 0)?, call.flag("keep_dims")?);
    let reduced = call.scalar_or_vector(3)?.into_iter().map(|it| axis(it, x.shape.len())).collect::<Result<Dims>>()?;
    let axes =
        || (0..x.shape.len()).map(|at| (at, reduced.contains(&at))).filter(|&(_, is_gone)| keeps_dims || !is_gone);
    let shape: Dims = axes().map(|(at, is_gone)| if is_gone { 1 } else { x.shape[at] }).collect();
    let target = |index: &Index| axes().map(|(at, is_gone)| if is_gone { 0 } else { index[at] }).collect();
    let (indices, groups) = grouped(&x.indices.iter().map(target).collect::<Vec<_>>());
    let is_sum = matches!(call.op(), Op::SparseReduceSum | Op::SparseReduceSumSparse);
    let op = if is_sum { Op::UnsortedSegmentSum } else { Op::UnsortedSegmentMax };
    let values = by_group(call, op, &x.values, &groups, indices.len())?;
    if matches!(call.op(), Op::SparseReduceSumSparse | Op::SparseReduceMaxSparse) {
        return Ok(Sparse { indices, values, shape }.into_outputs().into());
    }
    let mut out = call.zeros(values.dtype(), &shape)?;
    let positions = indices.iter().map(|index| flat_index(index, &shape).map(Some)).collect::<Result<Vec<_>>>()?;
    write_slices(&mut out, positions.into_iter(), &values, None)?;
    Ok(vec![out.finish()?])
}

/// `SparseSoftmax`, over the entries of each innermost row. The results are in the order of their indices.
pub(crate) fn softmax(call: &Call) -> Result<Tensor> {
    let x = Sparse::read(call, 0)?.sorted(call)?;
    require_shapes(x.shape.len() >= 2)?;
    let (rows, groups) = grouped(&x.indices.iter().map(|index| index[..index.len() - 1].to_vec()).collect::<Vec<_>>());
    let of_row = |op, values: &Tensor| take(call, &by_group(call, op, values, &groups, rows.len())?, 0, &groups);
    let shifted = call.apply(Op::Sub, &[&x.values, &of_row(Op::UnsortedSegmentMax, &x.values)?])?;
    let powers = call.apply(Op::Exp, &[&shifted])?;
    call.apply(Op::Div, &[&powers, &of_row(Op::UnsortedSegmentSum, &powers)?])
}
