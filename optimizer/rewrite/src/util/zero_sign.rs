//! Where the difference between 0.0 and -0.0 cannot arise, or is unobservable.

use grapline_ir::{DType, NodeId, Op, Value};
use rustc_hash::FxHashSet;

use crate::{Editor, util::constants};

/// Whether no element of a float tensor is -0.0.
pub fn is_never_negative(graph: &Editor, value: Value) -> bool {
    use Op::*;
    let node = &graph[value.node];
    graph.is_pure(value.node)
        && match node.op() {
            Abs | Square | SquaredDifference | Exp | Sigmoid | Softmax => true,
            Cast => node.dtype("SrcT").is_some_and(|source| source.is_integer() || source == DType::Bool),
            _ => false,
        }
}

/// Whether every path from a node loses the sign of its zeros before anything could depend on it.
pub fn is_unobservable(graph: &Editor, id: NodeId) -> bool {
    const SEARCH_LIMIT: usize = 128;
    let (mut pending, mut seen) = (vec![id], FxHashSet::default());
    while let Some(id) = pending.pop() {
        if graph[id].is_preserved() || seen.len() + graph[id].uses().len() > SEARCH_LIMIT {
            return false;
        }
        for used in graph[id].uses() {
            match zero_sign_at(graph, used.node, used.index()) {
                ZeroSign::Dropped => {}
                ZeroSign::Propagated => pending.extend(seen.insert(used.node).then_some(used.node)),
                ZeroSign::Observable => return false,
            }
        }
    }
    true
}

/// What a consumer does with the sign of a zero in its input.
enum ZeroSign {
    /// The outputs are the same for either zero.
    Dropped,
    /// They differ in the signs of their own zeros at most.
    Propagated,
    Observable,
}

fn zero_sign_at(graph: &Editor, consumer: NodeId, index: usize) -> ZeroSign {
    use Op::*;
    let node = &graph[consumer];
    match node.op() {
        _ if !graph.is_pure(consumer) => ZeroSign::Observable,
        Abs | Square | SquaredDifference | Exp | Sigmoid | Softmax | Softplus | Cos | IsNan | IsInf | IsFinite => {
            ZeroSign::Dropped
        }
        op if op.is_comparison() || op.reads_only_shape() => ZeroSign::Dropped,
        ArgMax | ArgMin | ZerosLike | OnesLike => ZeroSign::Dropped,
        Cast if node.dtype("DstT").is_some_and(|to| to.is_integer() || to == DType::Bool) => ZeroSign::Dropped,
        Add | AddV2 | BiasAdd if constants::has_no_zero(graph, node.inputs()[1 - index]) => ZeroSign::Dropped,
        Add | AddV2 | AddN | BiasAdd | Sub | Mul | Neg | Maximum | Minimum | Relu | Relu6 | LeakyRelu | Tanh => {
            ZeroSign::Propagated
        }
        op if op.is_matmul() || op.is_convolution() || op.moves_data() => ZeroSign::Propagated,
        Einsum | MaxPool | AvgPool | Sum | Mean | Max | Min => ZeroSign::Propagated,
        RealDiv if index == 0 => ZeroSign::Propagated,
        _ => ZeroSign::Observable,
    }
}
