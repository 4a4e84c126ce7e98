use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "keeps-shape",
    summary: "Removes a no-op Reshape, Slice, Pad, Tile, Transpose, reduction or similar op.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(is_root), propose),
};

fn is_root(op: Op) -> bool {
    use Op::*;
    op.is_pad()
        || op.is_reduction()
        || matches!(op, Reshape | Squeeze | BroadcastTo | Tile | Transpose | ReverseV2)
        || matches!(op, Slice | StridedSlice | Split | SplitV | GatherV2)
}

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    use Op::*;
    let (node, op) = (&graph[root], graph[root].op());
    let input = node.inputs()[usize::from(op == Split)];
    let second = || graph.ints(node.inputs()[1]);
    let has_same_shape = || shapes::have_same_shape(graph, input, root.into());
    let is_no_op = match op {
        Split | SplitV => node.int("num_split") == Some(1),
        _ if op.is_pad() => second()?.iter().all(|&padding| padding == 0),
        Tile => has_same_shape() || second()?.iter().all(|&times| times == 1),
        Transpose => perm::is_identity(&perm::of_transpose(graph, root)?),
        ReverseV2 => second()?.iter().all(|&axis| has_size_one(graph, input, axis)),
        StridedSlice => {
            has_same_shape() && graph.ints(node.inputs()[3])?.iter().all(|&stride| stride > 0) && keeps_axes(node)
        }
        GatherV2 => has_same_shape() && node.int("batch_dims") == Some(0) && is_in_order(graph, node.inputs()[1]),
        // With nothing to reduce, TensorFlow's kernel returns its input.
        _ if op.is_reduction() => has_same_shape() || second()?.is_empty(),
        Reshape => has_same_shape() || reshapes_to_own_shape(graph, input, node.inputs()[1]),
        _ => has_same_shape(),
    };
    ensure(is_no_op, "it is not known to be a no-op")?;
    Ok(Patch::forward(input))
}

fn has_size_one(graph: &Editor, tensor: Value, axis: i64) -> bool {
    shapes::axis_of(graph, tensor, axis)
        .is_ok_and(|axis| graph.dims(tensor).is_ok_and(|dims| dims[axis].known() == Some(1)))
}

/// Dropping one axis and adding another could give the same shape with other contents.
fn keeps_axes(slice: &Operation) -> bool {
    slice.int("shrink_axis_mask") == Some(0) && slice.int("new_axis_mask") == Some(0)
}

fn is_in_order(graph: &Editor, indices: Value) -> bool {
    graph.dims(indices).is_ok_and(|dims| dims.len() == 1)
        && graph.ints(indices).is_ok_and(|indices| indices.iter().copied().eq(0..indices.len() as i64))
}

fn reshapes_to_own_shape(graph: &Editor, input: Value, target: Value) -> bool {
    graph.producer(target, &[Op::Shape]).is_ok_and(|shape| graph[shape].inputs() == [input])
}
