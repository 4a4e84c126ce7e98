use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "split-of-join",
    summary: "Replaces the outputs of an Unpack or a Split with the operands of the Pack or Concat before it.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(Op::is_split), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let (whole, axis) = ops::split_input(graph, root)?;
    let join = graph.producer(whole, &[if graph[root].op() == Op::Unpack { Op::Pack } else { Op::ConcatV2 }])?;
    let (pieces, join_axis) = ops::joined_inputs(graph, join)?;
    ensure(shapes::is_same_axis(graph, whole, axis, join_axis), "it splits along another axis")?;
    ensure(graph[root].output_count() == Some(pieces.len()), "it does not have one output per joined operand")?;
    let fits = |(port, &piece): (usize, &Value)| {
        let like = if graph[root].op() == Op::Split { pieces[0] } else { root.output(port) };
        piece == like || shapes::have_same_shape(graph, piece, like)
    };
    let has_same_pieces = graph[root].op() == Op::Unpack || pieces.iter().enumerate().all(fits);
    ensure(has_same_pieces, "its outputs are not known to have the sizes of the joined operands")?;
    Ok(Patch::new().with_outputs(pieces.iter().map(|&piece| Some(piece.into()))))
}
