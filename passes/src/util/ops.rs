//! Builds the operations that many patches add, and reads the operands of common ones.

use crate::prelude::*;

/// `op`, with the dtype of `like` as its attr `T`.
pub(crate) fn typed(graph: &Editor, op: Op, like: Value) -> Result<Operation, Miss> {
    Ok(Operation::new(op).with("T", graph.dtype(like)?))
}

pub(crate) fn reshape(dtype: DType) -> Operation {
    Operation::new(Op::Reshape).with("T", dtype).with("Tshape", DType::I32)
}

pub(crate) fn transpose(dtype: DType) -> Operation {
    Operation::new(Op::Transpose).with("T", dtype).with("Tperm", DType::I32)
}

pub(crate) fn cast(from: DType, to: DType) -> Operation {
    Operation::new(Op::Cast).with("SrcT", from).with("DstT", to)
}

/// Whether it is a `Cast` whose result can depend on an element's position: an out-of-range float saturates in
/// TensorFlow's vector code, and wraps in the last few elements of a tensor.
pub(crate) fn casts_by_position(operation: &Operation) -> bool {
    operation.op() == Op::Cast
        && operation.dtype("SrcT").is_none_or(|from| from.is_float() || from.is_complex())
        && operation.dtype("DstT").is_none_or(DType::is_integer)
}

/// The input and the axis of an `Unpack`, `Split` or `SplitV`.
pub(crate) fn split_input(graph: &Editor, id: NodeId) -> Result<(Value, i64), Miss> {
    let inputs = graph[id].inputs();
    Ok(match graph[id].op() {
        Op::Unpack => (inputs[0], graph[id].int("axis").or_miss("its axis is not a number")?),
        Op::Split => (inputs[1], graph.int(inputs[0])?),
        _ => (inputs[0], graph.int(inputs[2])?),
    })
}

/// The operands and the axis of a `Pack` or `ConcatV2`.
pub(crate) fn joined_inputs<'a>(graph: &'a Editor, id: NodeId) -> Result<(&'a [Value], i64), Miss> {
    match (graph[id].op(), graph[id].inputs()) {
        (Op::ConcatV2, [pieces @ .., axis]) => Ok((pieces, graph.int(*axis)?)),
        (_, pieces) => Ok((pieces, graph[id].int("axis").or_miss("its axis is not a number")?)),
    }
}

/// Tries `propose` on both orders of the operands. If both fail, returns the first reason.
pub(crate) fn in_either_order(
    [a, b]: [Value; 2],
    propose: impl Fn(Value, Value) -> Result<Patch, Miss>,
) -> Result<Patch, Miss> {
    propose(a, b).or_else(|miss| propose(b, a).map_err(|_| miss))
}
