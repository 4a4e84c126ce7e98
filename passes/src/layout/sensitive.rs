//! Layout-sensitive ops: those with a `data_format` attr.

use super::conversion::{Conversion, to_last};
use crate::prelude::*;

/// The inputs that are tensors in the layout, and those that have an entry for each axis.
fn inputs_of(op: Op) -> Option<(&'static [usize], &'static [usize])> {
    use Op::*;
    Some(match op {
        _ if op.is_convolution() || op.is_batch_norm() => (&[0], &[]),
        MaxPool | MaxPool3D | AvgPool | AvgPool3D | BiasAdd | BiasAddGrad | DepthToSpace | SpaceToDepth => (&[0], &[]),
        MaxPoolV2 => (&[0], &[1, 2]),
        _ if op.is_conv_backprop_input() => (&[2], &[0]),
        _ if op.is_conv_backprop_filter() => (&[0, 2], &[]),
        _ if op.is_batch_norm_grad() => (&[0, 1], &[]),
        AvgPoolGrad | AvgPool3DGrad => (&[1], &[0]),
        MaxPoolGrad | MaxPool3DGrad => (&[0, 1, 2], &[]),
        _ => return None,
    })
}

fn sums_over_batch(operation: &Operation) -> bool {
    let op = operation.op();
    op == Op::BiasAddGrad || op.is_batch_norm_grad() || op.is_batch_norm() && operation.is_training() != Some(false)
}

pub(super) fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let (node, op) = (&graph[root], graph[root].op());
    let (tensors, lists) = inputs_of(op).or_miss("the op has no known channels-last form")?;
    let format = node.text("data_format").unwrap_or_default();
    let rank = match graph.dims(node.inputs()[tensors[0]]) {
        // These ops accept other ranks than the length of `data_format`.
        Err(miss) if matches!(op, Op::BiasAdd | Op::BiasAddGrad) || op.is_batch_norm() || op.is_batch_norm_grad() => {
            return Err(miss);
        }
        dims => dims.map_or(format.len(), <[_]>::len),
    };
    ensure((3..=5).contains(&rank), "its rank is not 3, 4 or 5")?;
    ensure(graph.allows(Numerics::Safe) || !sums_over_batch(node), "it would sum in another order")?;

    let mut conversion = Conversion::new(graph, root, rank);
    conversion.set_attr("data_format", if format == "NCHW" { "NHWC" } else { "NDHWC" });
    for (name, per_axis) in [("strides", 1), ("ksize", 1), ("dilations", 1), ("explicit_paddings", 2)] {
        if let Some(entries) = node.ints(name).filter(|entries| !entries.is_empty()) {
            ensure(entries.len() == rank * per_axis, "an attr does not fit the rank")?;
            let moved = to_last(rank).into_iter().flat_map(|axis| &entries[axis * per_axis..][..per_axis]);
            conversion.set_attr(name, moved.copied().collect::<Vec<_>>());
        }
    }
    for &index in tensors {
        conversion.move_tensor(index)?;
    }
    for &index in lists {
        // Conv2DBackpropInput may be given the height and the width alone.
        let length = graph.fact(node.inputs()[index]).known_shape();
        ensure(length.is_some() || op != Op::Conv2DBackpropInput, "the length of its input_sizes is unknown")?;
        if length.is_none_or(|length| length[..] != [2]) {
            conversion.move_entries(index)?;
        }
    }
    conversion.finish(usize::from(op != Op::BiasAddGrad && !op.is_conv_backprop_filter()))
}
