//! Ops that work in either layout, once the axes that they name are renumbered.

use super::conversion::{Conversion, to_first, to_last, untransposed};
use crate::prelude::*;

pub(super) fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    use Op::*;
    let (node, count) = (&graph[root], graph[root].inputs().len());
    let found = node.inputs().iter().find_map(|&input| untransposed(graph, input));
    let (_, rank) = found.or_miss("no input has been converted to channels-last")?;
    let mut conversion = Conversion::new(graph, root, rank);
    if node.op().is_elementwise() {
        ensure(!node.accepts_incompatible_shapes(), "it may return a scalar")?;
        let may_move = graph.allows(Numerics::Fast) || !ops::depends_on_position(node);
        ensure(may_move, "its result may depend on an element's position")?;
        (0..count).try_for_each(|index| conversion.move_operand(index))?;
        return conversion.finish(1);
    }
    let tensors = match node.op() {
        ConcatV2 => 0..count - 1,
        Concat | Split => 1..count,
        _ => 0..1,
    };
    let is_moved = |index: usize| untransposed(graph, node.inputs()[index]).is_some_and(|(_, own)| own == rank);
    ensure(tensors.clone().any(is_moved), "no input has been converted to channels-last")?;
    tensors.into_iter().try_for_each(|index| conversion.move_tensor(index))?;
    match node.op() {
        Concat | Split => _ = conversion.move_axes(0)?,
        ConcatV2 | SplitV | ReverseV2 | Cumsum => _ = conversion.move_axes(count - 1)?,
        op if op.is_pad() || op == Tile => conversion.move_entries(1)?,
        Slice => (1..3).try_for_each(|index| conversion.move_entries(index))?,
        StridedSlice => move_ranges(&mut conversion)?,
        SpaceToBatchND | BatchToSpaceND => move_blocks(&mut conversion)?,
        op if op.is_reduction() || matches!(op, ArgMax | ArgMin) => {
            let axes = conversion.move_axes(1)?;
            if node.keep_dims() != Some(true) {
                return conversion.finish_without(&axes);
            }
        }
        Squeeze => {
            let (axes, moved) = conversion.moved_axes(node.ints("squeeze_dims").unwrap_or_default())?;
            ensure(!axes.is_empty(), "it names no axes")?;
            conversion.set_attr("squeeze_dims", moved);
            return conversion.finish_without(&axes);
        }
        ExpandDims => {
            let axis = shapes::axis_of(graph, root.into(), graph.int(node.inputs()[1])?)?;
            ensure(axis >= 2 && rank < 5, "it adds no spatial axis")?;
            conversion.set_ints(1, &[], &[axis as i64 - 1])?;
            return conversion.finish_with(1, &to_first(rank + 1));
        }
        Shape => return conversion.finish_with_entries(),
        _ => return Err(Miss("the op may depend on the layout")),
    }
    conversion.finish(usize::MAX)
}

fn move_ranges(conversion: &mut Conversion) -> Result<(), Miss> {
    let (graph, rank) = (conversion.graph, conversion.rank);
    let node = &graph[conversion.root];
    let has_only_ranges =
        ["ellipsis_mask", "new_axis_mask", "shrink_axis_mask"].iter().all(|name| node.int(name) == Some(0));
    let range_count = graph.ints(conversion.input(3))?.len();
    ensure(has_only_ranges && range_count <= rank, "it has an ellipsis, or adds or drops an axis")?;
    // The axes that it does not mention are taken whole.
    for index in 1..4 {
        if range_count == rank {
            conversion.move_entries(index)?;
        } else {
            let entries = graph.ints(conversion.input(index))?;
            let moved: Vec<_> = to_last(rank).iter().map(|&axis| entries.get(axis).copied().unwrap_or(1)).collect();
            conversion.set_ints(index, &[rank], &moved)?;
        }
    }
    for name in ["begin_mask", "end_mask"] {
        let mask = node.int(name).unwrap_or(0) | -1 << range_count;
        let bits = to_last(rank).into_iter().enumerate().map(|(at, axis)| (mask >> axis & 1) << at);
        conversion.set_attr(name, bits.sum::<i64>());
    }
    Ok(())
}

/// The block shape and paddings of `SpaceToBatchND` and `BatchToSpaceND` start at the axis after the batch.
fn move_blocks(conversion: &mut Conversion) -> Result<(), Miss> {
    let block = conversion.graph.ints(conversion.input(1))?;
    ensure(block.len() + 1 == conversion.rank && block[0] == 1, "its blocks are not just spatial")?;
    let order: Vec<_> = (1..block.len()).chain([0]).collect();
    (1..3).try_for_each(|index| conversion.pick_entries(index, &order))
}
