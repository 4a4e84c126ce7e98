//! The inputs that TensorFlow rejects when it imports a graph, even for a node that never runs.
//!
//! Our shape functions return `None` for most of them, but ignore sizes that the outputs do not depend on. Those are
//! checked here.

use grapline_eval::geometry::{SliceEntry, StridedSlice, normalize_axis};
use grapline_ir::Op;

use super::{
    context::{Context, unify, unify_all},
    elementwise::broadcast,
    handles, pattern, required_shapes, window,
};
use crate::{Dim, Fact, Handle};

/// The shape function has already run on `c`.
pub(super) fn is_rejected(c: &mut Context, failed: bool) -> bool {
    let has_negative_size =
        c.outputs.iter().filter_map(Fact::dims).flatten().any(|size| size.known().is_some_and(|it| it < 0));
    has_negative_size
        || failed && knows_enough(c)
        || required_shapes::operands(c.node).is_some_and(|operands| !pattern::fits(c, operands))
        || has_mismatch(c) == Some(true)
}

/// Whether so much is known that the shape function can fail only on invalid inputs.
fn knows_enough(c: &Context) -> bool {
    use Op::*;
    let has_length = |index: usize| c.input(index).small_count().is_some();
    let has_values = |index: usize| c.input(index).known_elements().is_some();
    let has_operands = match c.node.op() {
        Reshape | QuantizedReshape | BroadcastTo | SpaceToBatchND | BatchToSpaceND => has_length(1),
        Fill => has_length(0),
        StridedSlice => (1..4).any(has_length),
        op if op.is_reduction() || matches!(op, EuclideanNorm | ReduceJoin) => has_values(1),
        Squeeze => c.node.ints("squeeze_dims").is_some_and(|axes| !axes.is_empty()),
        Equal | NotEqual => !c.node.accepts_incompatible_shapes(),
        GatherNd => c.dims(1).is_some_and(|dims| dims.last().is_none_or(|depth| depth.known().is_some())),
        ResourceGather | ResourceGatherNd | QuantizeV2 | RaggedTensorToTensor => false,
        op => handles::function(op).is_none() && c.channels_first().is_some() && window::has_plain_layout(c),
    };
    let is_tracked = c.output_count().is_some() && c.inputs.iter().all(|input| input.rank().is_some());
    !c.inputs.is_empty() && is_tracked && has_operands
}

fn differ(a: Dim, b: Dim) -> bool {
    unify(a, b).is_none()
}

fn leaves_remainder(size: Dim, divisor: i64) -> bool {
    size.known().is_some_and(|size| size.checked_rem(divisor) != Some(0))
}

/// Whether the inputs are incompatible with each other or with the attrs. `None` if too little is known.
fn has_mismatch(c: &mut Context) -> Option<bool> {
    use Op::*;
    let size_along =
        |index: usize, axis: i64| c.dims(index).and_then(|dims| Some(dims[normalize_axis(axis, dims.len())?]));
    let channels = || size_along(0, if c.channels_first()? { 1 } else { -1 });
    Some(match c.node.op() {
        Reshape | QuantizedReshape => reshape_mismatch(c)?,
        Concat | ConcatV2 | QuantizedConcat => {
            let parts = c.inputs.iter().skip(usize::from(c.node.op() != ConcatV2)).take(c.node.int("N")? as usize);
            let mut ranks = parts.filter_map(|part| part.rank());
            let first = ranks.next()?;
            first == 0 || ranks.any(|rank| rank != first)
        }
        Transpose | ConjugateTranspose | Tile | Reverse => differ(size_along(1, 0)?, Dim::of_count(c.input(0).rank()?)),
        Range => {
            let (start, limit, delta) = (c.int(0)?, c.int(1)?, c.int(2)?);
            delta == 0 || start != limit && (start < limit) != (delta > 0)
        }
        SoftmaxCrossEntropyWithLogits | QuantizedAdd | QuantizedMul => {
            let (a, b) = (c.dims(0)?, c.dims(1)?);
            broadcast(c, a, b).is_none_or(|dims| c.node.op() == SoftmaxCrossEntropyWithLogits && dims.len() != 2)
        }
        DynamicStitch | ParallelDynamicStitch => {
            let (indices, data) = c.inputs.split_at(c.inputs.len() / 2);
            let mut pairs = indices.iter().zip(data).filter_map(|(indices, data)| indices.dims().zip(data.dims()));
            pairs.any(|(indices, data)| data.get(..indices.len()).and_then(|it| unify_all(it, indices)).is_none())
        }
        MatrixSetDiag | MatrixSetDiagV2 | MatrixSetDiagV3 => {
            let (batch, [rows, columns]) = c.dims(0)?.split_last_chunk()?;
            (c.node.op() == MatrixSetDiag || c.int(2)? == 0).then_some(())?;
            let length = rows.known().zip(columns.known()).map_or(Dim::HOLE, |(a, b)| Dim::of(a.min(b)));
            unify_all(&[batch, &[length]].concat(), c.dims(1)?).is_none()
        }
        QuantizeV2 => {
            let axis = c.node.int("axis").filter(|&axis| axis >= 0)?;
            axis >= c.input(0).rank()? as i64 || differ(size_along(0, axis)?, size_along(1, 0)?)
        }
        // A function's argument may carry its variable's shape in ways that only TensorFlow follows.
        ResourceGatherNd => size_along(1, -1)?.known_count()? > c.input(0).handle()?.held().rank()?,
        HistogramFixedWidth | LinSpace => c.int(2)? < 1,
        BlockLSTM | BlockLSTMV2 => leaves_remainder(size_along(8, 0)?, 4),
        Bitcast => {
            let (from, to) = (c.node.dtype("T")?.size()?, c.node.dtype("type")?.size()?);
            from < to && differ(size_along(0, -1)?, Dim::of_count(to / from))
        }
        NthElement => !(0..size_along(0, -1)?.known().unwrap_or(i64::MAX)).contains(&c.int(1)?),
        Conv2DBackpropInput => {
            let sizes = c.input(0).known_elements()?;
            sizes.iter().any(|&size| size < -1)
                || sizes.len() == 4 && sizes[0] >= 0 && differ(Dim::of(sizes[0]), size_along(2, 0)?)
        }
        Conv3DBackpropInputV2 => c.input(0).known_elements()?.iter().any(|&size| size < -1),
        BroadcastTo => {
            let (input, target) = (c.dims(0)?, c.values(1)?);
            let mut pairs = input.iter().rev().zip(target.iter().rev());
            input.len() > target.len() || pairs.any(|(&size, &wanted)| size != Dim::ONE && differ(size, wanted))
        }
        op if op.is_matmul() || matches!(op, SparseMatMul | _FusedMatMul | QuantizedMatMul) => {
            let [left, right] = c.node.transposes()?.map(i64::from);
            differ(size_along(0, -1 - left)?, size_along(1, -2 + right)?)
        }
        op if op.is_bias_add() => differ(channels()?, size_along(1, 0)?),
        Unpack => differ(size_along(0, c.node.int("axis")?)?, Dim::of(c.node.int("num")?)),
        Split => leaves_remainder(size_along(1, c.int(0)?)?, c.node.int("num_split")?),
        SplitV => {
            let (whole, sizes) = (size_along(0, c.int(2)?)?.known()?, c.input(1).known_elements()?);
            let given = sizes.iter().filter(|&&size| size >= 0).try_fold(0i64, |sum, &size| sum.checked_add(size))?;
            let inferred_count = sizes.iter().filter(|&&size| size == -1).count();
            let is_invalid = inferred_count > 1 || sizes.iter().any(|&size| size < -1);
            is_invalid || if inferred_count == 1 { given > whole } else { given != whole }
        }
        Slice => {
            let (input, begin, sizes) = (c.dims(0)?, c.input(1).known_elements()?, c.input(2).known_elements()?);
            input.iter().zip(begin.into_iter().zip(sizes)).any(|(whole, (begin, size))| {
                begin < 0 || size < -1 || whole.known().is_some_and(|whole| begin.saturating_add(size.max(0)) > whole)
            })
        }
        StridedSlice => index_is_out_of_range(c)?,
        Select => {
            let (condition, operand) = (c.dims(0)?, c.dims(1).or(c.dims(2))?);
            let compared =
                if condition.len() <= 1 { operand.get(..condition.len()).unwrap_or(operand) } else { operand };
            unify_all(condition, compared).is_none()
        }
        InvGrad | ReciprocalGrad | RsqrtGrad | SigmoidGrad | SqrtGrad | TanhGrad => {
            unify_all(c.dims(0)?, c.dims(1)?).is_none()
        }
        TopKV2 => c.int(1)? > size_along(0, -1)?.known()?,
        ReverseV2 => {
            let rank = c.input(0).rank()?;
            c.input(1).known_elements()?.into_iter().any(|axis| normalize_axis(axis, rank).is_none())
        }
        ReverseSequence => {
            let rank = c.input(0).rank()? as i64;
            let [batch, time] = [c.node.int("batch_dim")?, c.node.int("seq_dim")?];
            batch.max(time) >= rank || differ(size_along(0, batch)?, size_along(1, 0)?)
        }
        op if op.is_pad() => {
            let is_for_other_rank =
                c.input(0).rank().zip(size_along(1, 0)).is_some_and(|(rank, rows)| differ(Dim::of_count(rank), rows));
            is_for_other_rank || has_negative(c.input(1))
        }
        UnsortedSegmentSum | UnsortedSegmentProd | UnsortedSegmentMax | UnsortedSegmentMin | DynamicPartition => {
            let ids = c.dims(1)?;
            unify_all(c.dims(0)?.get(..ids.len())?, ids).is_none()
        }
        TensorScatterAdd | TensorScatterSub | TensorScatterMax | TensorScatterMin | TensorScatterUpdate => {
            scatter_mismatch(c.dims(0)?, c.dims(1)?, c.dims(2)?)?
        }
        ScatterNd => scatter_mismatch(&c.values(2)?, c.dims(0)?, c.dims(1)?)?,
        Assign if !c.node.flag("validate_shape")? => false,
        Assign | AssignAdd | AssignSub | AssignVariableOp | AssignAddVariableOp | AssignSubVariableOp => {
            unify_all(variable(c).dims()?, c.dims(1)?).is_none()
        }
        ScatterAdd
        | ScatterSub
        | ScatterMul
        | ScatterDiv
        | ScatterMax
        | ScatterMin
        | ScatterUpdate
        | ResourceScatterAdd
        | ResourceScatterSub
        | ResourceScatterMul
        | ResourceScatterDiv
        | ResourceScatterMax
        | ResourceScatterMin
        | ResourceScatterUpdate => {
            let (rows, updates) = ([c.dims(1)?, variable(c).dims()?.get(1..)?].concat(), c.dims(2)?);
            !updates.is_empty() && unify_all(&rows, updates).is_none()
        }
        ScatterNdAdd
        | ScatterNdSub
        | ScatterNdMax
        | ScatterNdMin
        | ScatterNdUpdate
        | ResourceScatterNdAdd
        | ResourceScatterNdSub
        | ResourceScatterNdMax
        | ResourceScatterNdMin
        | ResourceScatterNdUpdate => scatter_mismatch(variable(c).dims()?, c.dims(1)?, c.dims(2)?)?,
        _ if c.input_named("var").is_some() => gradient_mismatch(c)?,
        MaxPoolV2 if c.input(2).known_elements().is_some_and(|strides| strides.iter().any(|&it| it < 1)) => true,
        _ if c.node.explicit_attr("element_dtype").is_some() => handles::contradicts_element_shape(c),
        DepthToSpace => leaves_remainder(channels()?, c.node.int("block_size")?.checked_pow(2)?),
        SpaceToDepth => {
            let (block, height) = (c.node.int("block_size")?, if c.channels_first()? { 2 } else { 1 });
            leaves_remainder(size_along(0, height)?, block) || leaves_remainder(size_along(0, height + 1)?, block)
        }
        SpaceToBatch | BatchToSpace => block_mismatch(c, &[c.node.int("block_size")?; 2], c.input(1))?,
        SpaceToBatchND | BatchToSpaceND => block_mismatch(c, &c.input(1).known_elements()?, c.input(2))?,
        Conv2D | Conv3D | _FusedConv2D | _FusedConv3D | QuantizedConv2D => {
            let (depth, filters) = (size_along(1, -2).and_then(Dim::known), size_along(1, -1).unwrap_or(Dim::HOLE));
            let splits_unevenly = channels().zip(depth).is_some_and(|(channels, depth)| {
                let groups = channels.known().and_then(|channels| channels.checked_div(depth));
                leaves_remainder(channels, depth) || groups.is_some_and(|groups| leaves_remainder(filters, groups))
            });
            let has_empty_filter = c.dims(1).is_some_and(|filter| filter.contains(&Dim::ZERO));
            splits_unevenly || has_empty_filter || window::is_wider_than_input(c)?
        }
        _ => window::is_wider_than_input(c)?,
    })
}

/// The variable that an op updates, given by reference or by its handle.
fn variable(c: &Context) -> Fact {
    c.input(0).handle().map_or_else(|| c.input(0).clone(), Handle::held)
}

/// For the training ops, such as `ApplyAdam`. A sparse gradient has a row for each index.
fn gradient_mismatch(c: &Context) -> Option<bool> {
    let (variable, gradient) = (variable(c), c.dims(c.input_named("grad").or(c.input_named("delta"))?)?);
    let expected = match c.input_named("indices") {
        Some(indices) => [c.dims(indices)?, variable.dims()?.get(1..)?].concat(),
        None => variable.dims()?.to_vec(),
    };
    Some(unify_all(&expected, gradient).is_none())
}

fn has_negative(pads: &Fact) -> bool {
    pads.elements().is_some_and(|all| all.iter().any(|pad| pad.known().is_some_and(|it| it < 0)))
}

fn block_mismatch(c: &Context, blocks: &[i64], pads: &Fact) -> Option<bool> {
    if has_negative(pads) || blocks.iter().any(|&block| block < 1) {
        return Some(true);
    }
    let (batch, spatial) = c.dims(0)?.split_first()?;
    if matches!(c.node.op(), Op::BatchToSpace | Op::BatchToSpaceND) {
        return Some(leaves_remainder(*batch, blocks.iter().copied().try_fold(1, i64::checked_mul)?));
    }
    Some(spatial.iter().zip(blocks).zip(pads.known_elements()?.chunks_exact(2)).any(|((size, &block), pads)| {
        let padded = size.known().and_then(|size| size.checked_add(pads[0])?.checked_add(pads[1]));
        padded.is_some_and(|padded| leaves_remainder(Dim::of(padded), block))
    }))
}

/// Unknown sizes may be 0, so only a known element count can mismatch.
fn reshape_mismatch(c: &mut Context) -> Option<bool> {
    let target = c.values(1)?;
    let numbers: Vec<i64> = target.iter().filter_map(|size| size.known()).collect();
    let inferred_count = numbers.iter().filter(|&&size| size == -1).count();
    if inferred_count > 1 || numbers.iter().any(|&size| size < -1) {
        return Some(true);
    }
    let count = c.dims(0)?.iter().try_fold(1i64, |count, size| count.checked_mul(size.known()?))?;
    let given = numbers.iter().filter(|&&size| size >= 0).try_fold(1i64, |count, &size| count.checked_mul(size))?;
    let is_whole = inferred_count == 0 && numbers.len() == target.len();
    Some(if is_whole || given == 0 { count != given } else { count % given != 0 })
}

fn index_is_out_of_range(c: &mut Context) -> Option<bool> {
    let (input, strides) = (c.dims(0)?, c.input(3).known_elements()?);
    let (begin, end) = (c.values_counted(1, strides.len())?, c.values_counted(2, strides.len())?);
    let entries = StridedSlice::expand(c.node, input.len(), &begin, &end, &strides)?.entries;
    let mut picks = entries.iter().filter(|entry| !matches!(entry, SliceEntry::NewAxis)).zip(input);
    Some(picks.any(|(entry, size)| match (entry, size.known_count()) {
        (SliceEntry::Index(index), Some(size)) => index.known().is_some_and(|it| normalize_axis(it, size).is_none()),
        _ => false,
    }))
}

fn scatter_mismatch(target: &[Dim], indices: &[Dim], updates: &[Dim]) -> Option<bool> {
    let (depth, batch) = indices.split_last()?;
    let Some(slice) = target.get(depth.known_count()?..) else { return Some(true) };
    let is_empty = target.contains(&Dim::ZERO) && !updates.contains(&Dim::ZERO);
    Some(is_empty || unify_all(&[batch, slice].concat(), updates).is_none())
}
