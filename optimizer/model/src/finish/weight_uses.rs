//! Tells a weight from other constants by what reads it.
//!
//! MatMuls, convolutions and embeddings tolerate a small error in a weight. Anchors, masks, thresholds and position
//! tables may not.

use grapline_ir::{Graph, Op, Program, Value};
use grapline_rewrite::CallKind;

/// How many readers are looked at before giving up.
const SEARCH_LIMIT: usize = 4096;

/// The axes along which the elements of a weight may differ widely in magnitude.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Channels {
    First,
    Last,
    LastTwo,
}

/// `None` unless every reader takes the tensor as a filter, a matrix or an embedding.
pub(super) fn channels_of_weight(program: &Program, graph: &Graph, weight: Value) -> Option<Channels> {
    use Op::*;
    let (mut channels, mut pending, mut steps) = (None, vec![(graph, weight, None)], 0);
    // A loop body may return the weight as the same loop variable.
    while let Some((graph, value, loop_variable)) = pending.pop() {
        if graph[value.node].is_preserved() && graph[value.node].op() != _Arg {
            return None;
        }
        for used in graph.uses_of(value) {
            steps = Some(steps + 1).filter(|&steps| steps <= SEARCH_LIMIT)?;
            let reader = &graph[used.node];

            let along = match (reader.op(), used.index()) {
                (DepthwiseConv2dNative, 1) => Channels::LastTwo,
                (Gather | GatherV2, 0) => Channels::First,
                (op, index @ (0 | 1)) if op.is_matmul() || op == _FusedMatMul => {
                    let is_transposed = reader.flag(reader.transpose_attrs()[index]) == Some(true);
                    if is_transposed == (index == 1) { Channels::First } else { Channels::Last }
                }
                (Conv | Conv2D | Conv3D | _FusedConv2D | Conv2DBackpropInput | Conv3DBackpropInputV2, 1)
                | (Einsum, _)
                | (BlockLSTM | BlockLSTMV2, 4)
                | (LSTMBlockCell, 3)
                | (GRUBlockCell, 2 | 3) => Channels::Last,
                (Identity | Enter | Switch | Reshape | Transpose | ExpandDims | Squeeze | Slice | StridedSlice, 0)
                | (Split, 1)
                | (SplitV | Unpack, 0) => {
                    pending
                        .extend((0..reader.output_count()?).map(|port| (graph, used.node.output(port), loop_variable)));
                    continue;
                }
                (_Retval, _) if loop_variable.is_some() && reader.int("index") == loop_variable => continue,
                (_, index) => {
                    let (kind, functions) = CallKind::of(reader)?;
                    let argument = index.checked_sub(kind.skipped())?;
                    let loop_variable = (kind == CallKind::Loop).then_some(argument as i64);
                    for function in functions {
                        let body = program.function(&function.name)?.body()?;
                        pending.push((&body.graph, (*body.args.get(argument)?).into(), loop_variable));
                    }
                    if kind == CallKind::Loop && graph.uses_of(used.node.output(index)).next().is_some() {
                        pending.push((graph, used.node.output(index), None));
                    }
                    continue;
                }
            };
            channels.get_or_insert(along);
        }
    }
    channels
}
