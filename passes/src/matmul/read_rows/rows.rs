//! Which ops compute each index of an axis on its own, and from which axis of their inputs.

use grapline_eval::geometry::{Einsum, Label};

use crate::prelude::*;

/// Where a tensor has the selected axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub axes_after: usize,
    /// The tensor is a matrix, as around the MatMul of a dense layer. It has the axis once this `Reshape` has split its
    /// rows into several axes.
    pub reshaped_by: Option<NodeId>,
}

/// For each input of the node, where it has the selected axis, or `None` if it is needed whole. `is_at_edge` allows for
/// operands that may be broadcast along the axis.
pub(super) fn in_inputs(graph: &Editor, id: NodeId, place: Place, is_at_edge: bool) -> Option<Vec<Option<Place>>> {
    let (node, op, dims) = (&graph[id], graph[id].op(), graph.fact(id.into()).dims()?);
    let (inputs, is_matrix) = (node.inputs(), place.reshaped_by.is_some());
    // All the rows of a matrix stand for the axis.
    let after = if is_matrix { 1 } else { place.axes_after };
    let axis = dims.len().checked_sub(after + 1)?;
    let dims_of = |index: usize| graph.fact(inputs[index]).dims();
    let only = |index: usize, place: Place| Some((0..inputs.len()).map(|it| (it == index).then_some(place)).collect());
    let moved = |index: usize, axis: usize| {
        let axes_after = dims_of(index)?.len().checked_sub(axis + 1)?;
        if is_matrix {
            only(index, place).filter(|_| (axis, axes_after) == (0, 1))
        } else {
            only(index, Place { axes_after, ..place })
        }
    };
    match op {
        // Rounding before these could change their results by a whole step.
        _ if op.is_discontinuous() || ops::depends_on_position(node) => None,
        _ if op.is_elementwise() => {
            let of_input = |index: usize| match dims_of(index)?.iter().rev().nth(after) {
                Some(size) if size.known() != Some(1) => {
                    (*size == dims[axis] || is_at_edge && !is_matrix).then_some(Some(place))
                }
                _ => Some(None),
            };
            (0..inputs.len()).map(of_input).collect::<Option<Vec<_>>>().filter(|all| all.iter().any(Option::is_some))
        }
        Op::BiasAdd if node.is_channels_last() && after > 0 => only(0, place),
        Op::Softmax | Op::LogSoftmax if after > 0 => only(0, place),
        _ if op.is_matmul() && after == 1 && !node.transposes()?[0] => only(0, place),
        Op::_FusedMatMul if after == 1 && inputs.len() == 3 && !node.flag("transpose_a")? => only(0, place),
        _ if op.is_reduction() => {
            let reduced = graph.ints(inputs[1]).ok()?.into_iter().map(|it| shapes::axis_of(graph, inputs[0], it).ok());
            let reduced: Vec<_> = reduced.collect::<Option<_>>()?;
            let mut kept = (0..dims_of(0)?.len()).filter(|it| !reduced.contains(it));
            moved(0, if node.keep_dims()? { kept.find(|&it| it == axis)? } else { kept.nth(axis)? })
        }
        Op::Transpose => moved(0, *perm::of_transpose(graph, id).ok()?.get(axis)?),
        Op::Einsum if !is_matrix => {
            let ranks: Vec<_> = (0..inputs.len()).map(|index| Some(dims_of(index)?.len())).collect::<Option<_>>()?;
            let axes = Einsum::parse(node.text("equation")?)?.axes(&ranks)?;
            let label = *axes.output.get(axis).filter(|label| matches!(label, Label::Letter(_)))?;
            let labelled = axes.inputs.iter().enumerate().flat_map(|(index, labels)| {
                labels.iter().enumerate().filter(move |(_, it)| **it == label).map(move |(axis, _)| (index, axis))
            });
            let [(index, axis)] = Vec::from_iter(labelled)[..] else { return None };
            moved(index, axis).filter(|_| axes.output.iter().filter(|it| **it == label).count() == 1)
        }
        Op::Reshape => {
            let (source, width) = (dims_of(0)?, dims.last().filter(|size| size.known() > Some(0))?);
            let reshaped_by = match place.reshaped_by {
                None if source.len() == 2 && after > 0 && graph.dtype_of(inputs[1]) == Some(DType::I32) => Some(id),
                Some(reshape) if graph.fact(reshape.into()).dims()?.split_last()?.1 == source.split_last()?.1 => None,
                _ => return None,
            };
            only(0, Place { reshaped_by, ..place }).filter(|_| source.last() == Some(width))
        }
        _ => None,
    }
}
