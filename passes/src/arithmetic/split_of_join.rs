use crate::{layouts, prelude::*};

pub(super) const RULE: Rule = Rule {
    name: "split-of-join",
    summary: "Replaces the outputs of an Unpack or a Split with the tensors that a Pack or a Concat had joined.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(Op::is_split), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let (whole, axis) = split_input(graph, root)?;
    let join = graph.producer(whole, &[if graph[root].op() == Op::Unpack { Op::Pack } else { Op::ConcatV2 }])?;
    let (pieces, join_axis) = joined_inputs(graph, join)?;
    ensure(layouts::is_same_axis(graph, whole, axis, join_axis), "it splits along another axis")?;
    ensure(graph[root].output_count() == Some(pieces.len()), "it makes another number of pieces")?;
    let fits = |(port, &piece): (usize, &Value)| {
        let like = if graph[root].op() == Op::Split { pieces[0] } else { root.output(port) };
        piece == like || layouts::have_same_shape(graph, piece, like)
    };
    let has_same_pieces = graph[root].op() == Op::Unpack || pieces.iter().enumerate().all(fits);
    ensure(has_same_pieces, "its pieces are not known to have the same sizes")?;
    Ok(Patch::new().with_outputs(pieces.iter().map(|&piece| Some(piece.into()))))
}

/// What an `Unpack`, `Split` or `SplitV` takes apart, and along which axis.
pub(super) fn split_input(graph: &Editor, id: NodeId) -> Result<(Value, i64), Miss> {
    let inputs = graph[id].inputs();
    Ok(match graph[id].op() {
        Op::Unpack => (inputs[0], graph[id].int("axis").or_miss("its axis is not a number")?),
        Op::Split => (inputs[1], graph.int(inputs[0])?),
        _ => (inputs[0], graph.int(inputs[2])?),
    })
}

/// What a `Pack` or `ConcatV2` joins, and along which axis.
pub(super) fn joined_inputs<'a>(graph: &'a Editor, id: NodeId) -> Result<(&'a [Value], i64), Miss> {
    match (graph[id].op(), graph[id].inputs()) {
        (Op::ConcatV2, [pieces @ .., axis]) => Ok((pieces, graph.int(*axis)?)),
        (_, pieces) => Ok((pieces, graph[id].int("axis").or_miss("its axis is not a number")?)),
    }
}
