use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "concat-operands",
    summary: "Drops the empty operands of a Concat, and flattens nested Concats along the same axis that have no other consumer.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::ConcatV2]), propose),
};

/// Bounds the work on a long chain, where each Concat would copy all the operands of the one before.
const MAX_OPERANDS: usize = 256;

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let (pieces, axis) = ops::joined_inputs(graph, root)?;
    let is_empty = |piece: Value| {
        let size = shapes::axis_of(graph, piece, axis).and_then(|axis| Ok(graph.dims(piece)?[axis].known()));
        size == Ok(Some(0))
    };
    let mut operands = Vec::new();
    for &piece in pieces.iter().filter(|&&piece| !is_empty(piece)) {
        match graph.sole_producer(piece, &[Op::ConcatV2]).and_then(|inner| ops::joined_inputs(graph, inner)) {
            Ok((inner, inner_axis))
                if shapes::is_same_axis(graph, piece, axis, inner_axis)
                    && inner.len() + pieces.len() + operands.len() <= MAX_OPERANDS =>
            {
                operands.extend(inner);
            }
            _ => operands.push(piece),
        }
    }
    match operands[..] {
        [] => Err(Miss("all its operands are empty")),
        [only] => Ok(Patch::forward(only)),
        _ => {
            ensure(operands != pieces, "no operand is empty, or a Concat along the same axis that only it reads")?;
            let operation = graph[root].operation().clone().with("N", operands.len() as i64);
            operands.extend(graph[root].inputs().last());
            Ok(Patch::new().replace_root(operation, operands))
        }
    }
}
