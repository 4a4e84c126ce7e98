//! Builds the operations that many patches add, and reads the operands of common ones.

use grapline_eval::geometry::{SliceEntry, SliceRange, StridedSlice};
use grapline_ir::{DType, DeviceName, Node, NodeId, Op, Operation, Value};

use crate::{Editor, Miss, OrMiss, Patch};

/// `op`, with the dtype of `like` as its attr `T`.
pub fn typed(graph: &Editor, op: Op, like: Value) -> Result<Operation, Miss> {
    Ok(Operation::new(op).with("T", graph.dtype(like)?))
}

pub fn reshape(dtype: DType) -> Operation {
    Operation::new(Op::Reshape).with("T", dtype).with("Tshape", DType::I32)
}

pub fn transpose(dtype: DType) -> Operation {
    Operation::new(Op::Transpose).with("T", dtype).with("Tperm", DType::I32)
}

pub fn strided_slice(dtype: DType) -> Operation {
    Operation::new(Op::StridedSlice).with("T", dtype).with("Index", DType::I32)
}

pub fn gather(dtype: DType, index_dtype: DType) -> Operation {
    Operation::new(Op::GatherV2).with("Tparams", dtype).with("Tindices", index_dtype).with("Taxis", DType::I32)
}

/// A node's operation for use on other tensors, without the attrs that describe the node itself.
pub fn bare(node: &Node) -> Operation {
    let mut operation = node.operation().clone();
    operation.retain_attrs(|attr| !attr.name().starts_with('_'));
    operation
}

/// The slice that a `StridedSlice` with constant bounds takes of a tensor of known rank.
pub fn slice_of(graph: &Editor, id: NodeId) -> Result<StridedSlice, Miss> {
    let [input, begin, end, strides] = graph.operands(id)?;
    let (begin, end, strides) = (graph.ints(begin)?, graph.ints(end)?, graph.ints(strides)?);
    StridedSlice::expand(&graph[id], graph.dims(input)?.len(), &begin, &end, &strides).or_miss("its masks are invalid")
}

/// Whether the entry is Python's `:`.
pub fn takes_whole_axis(entry: &SliceEntry) -> bool {
    matches!(entry, SliceEntry::Range(SliceRange { begin: None | Some(0), end: None, stride: 1 }))
}

/// Whether nothing says that the node runs on another device than a CPU.
pub fn is_on_cpu(graph: &Editor, id: NodeId) -> bool {
    let kind = graph[id].device().map_or(Some(None), |name| Some(DeviceName::parse(name)?.kind));
    kind.is_some_and(|kind| kind.as_deref().or(graph.context().device()).is_none_or(|kind| kind == "CPU"))
}

pub fn cast(from: DType, to: DType) -> Operation {
    Operation::new(Op::Cast).with("SrcT", from).with("DstT", to)
}

/// Whether an element's position can change its result by more than rounding, because TensorFlow's vector code and the
/// scalar code for a tensor's last few elements disagree: on an out-of-range `Cast` to an integer, and on
/// complex infinities.
pub fn depends_on_position(operation: &Operation) -> bool {
    use Op::*;
    match operation.op() {
        Cast => {
            operation.dtype("SrcT").is_none_or(|from| from.is_float() || from.is_complex())
                && operation.dtype("DstT").is_none_or(DType::is_integer)
        }
        Conj | Real | Imag | ComplexAbs | Angle | Neg | Add | AddV2 | AddN | Sub | Equal | NotEqual | ZerosLike
        | OnesLike => false,
        op => !op.is_identity() && operation.input_type(0).is_some_and(DType::is_complex),
    }
}

/// The input and the axis of an `Unpack`, `Split` or `SplitV`.
pub fn split_input(graph: &Editor, id: NodeId) -> Result<(Value, i64), Miss> {
    let inputs = graph[id].inputs();
    Ok(match graph[id].op() {
        Op::Unpack => (inputs[0], graph[id].int("axis").or_miss("its axis is not a number")?),
        Op::Split => (inputs[1], graph.int(inputs[0])?),
        _ => (inputs[0], graph.int(inputs[2])?),
    })
}

/// The operands and the axis of a `Pack` or `ConcatV2`.
pub fn joined_inputs<'a>(graph: &'a Editor, id: NodeId) -> Result<(&'a [Value], i64), Miss> {
    match (graph[id].op(), graph[id].inputs()) {
        (Op::ConcatV2, [pieces @ .., axis]) => Ok((pieces, graph.int(*axis)?)),
        (_, pieces) => Ok((pieces, graph[id].int("axis").or_miss("its axis is not a number")?)),
    }
}

/// Tries `propose` on both orders of the operands. If both fail, returns the first reason.
pub fn in_either_order(
    [a, b]: [Value; 2],
    propose: impl Fn(Value, Value) -> Result<Patch, Miss>,
) -> Result<Patch, Miss> {
    propose(a, b).or_else(|miss| propose(b, a).map_err(|_| miss))
}
