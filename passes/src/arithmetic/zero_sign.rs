//! Where the difference between 0.0 and -0.0 cannot arise, or cannot be seen.

use rustc_hash::FxHashSet;

use crate::prelude::*;

/// Whether no element of a float tensor is -0.0.
pub(super) fn is_never_negative(graph: &Editor, value: Value) -> bool {
    use Op::*;
    let node = &graph[value.node];
    graph.is_plain(value.node)
        && match node.op() {
            Abs | Square | SquaredDifference | Exp | Sigmoid | Softmax => true,
            Cast => node.dtype("SrcT").is_some_and(|source| source.is_integer() || source == DType::Bool),
            _ => false,
        }
}

/// Whether every path from a node loses the sign of its zeros before anything could depend on it.
pub(super) fn is_unseen(graph: &Editor, id: NodeId) -> bool {
    const SEARCH_LIMIT: usize = 128;
    let (mut pending, mut seen) = (vec![id], FxHashSet::default());
    while let Some(id) = pending.pop() {
        if graph[id].is_preserved() || seen.len() + graph[id].uses().len() > SEARCH_LIMIT {
            return false;
        }
        for used in graph[id].uses() {
            match treatment(graph, used.node, used.index()) {
                Treatment::Loses => {}
                Treatment::Carries => pending.extend(seen.insert(used.node).then_some(used.node)),
                Treatment::MayShow => return false,
            }
        }
    }
    true
}

enum Treatment {
    /// The outputs are the same for either zero.
    Loses,
    /// They differ in the signs of their own zeros at most.
    Carries,
    MayShow,
}

fn treatment(graph: &Editor, reader: NodeId, index: usize) -> Treatment {
    use Op::*;
    let node = &graph[reader];
    match node.op() {
        _ if !graph.is_plain(reader) => Treatment::MayShow,
        Abs | Square | SquaredDifference | Exp | Sigmoid | Softmax | Softplus | Cos | IsNan | IsInf | IsFinite => {
            Treatment::Loses
        }
        op if op.is_comparison() || op.reads_only_shape() => Treatment::Loses,
        ArgMax | ArgMin | ZerosLike | OnesLike => Treatment::Loses,
        Cast if node.dtype("DstT").is_some_and(|to| to.is_integer() || to == DType::Bool) => Treatment::Loses,
        Add | AddV2 | BiasAdd if constants::has_no_zero(graph, node.inputs()[1 - index]) => Treatment::Loses,
        Add | AddV2 | AddN | BiasAdd | Sub | Mul | Neg | Maximum | Minimum | Relu | Relu6 | LeakyRelu | Tanh => {
            Treatment::Carries
        }
        op if op.is_matmul() || op.is_convolution() || op.moves_data() => Treatment::Carries,
        Einsum | MaxPool | AvgPool | Sum | Mean | Max | Min => Treatment::Carries,
        RealDiv if index == 0 => Treatment::Carries,
        _ => Treatment::MayShow,
    }
}
