use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "reshape-chain",
    summary: "Merges consecutive ops that only change the shape, such as Reshape, Squeeze and ExpandDims, into one or none.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(may_only_reshape), propose),
};

/// How far back to look for a tensor that has the wanted shape already.
const MAX_CHAIN: usize = 8;

fn may_only_reshape(op: Op) -> bool {
    op.only_reshapes() || op.is_reduction() || matches!(op, Op::Transpose | Op::Pack | Op::Unpack | Op::StridedSlice)
}

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let middle = reshaped_input(graph, root).or_miss("it is not known to change only the shape")?;
    let earlier = |value: &Value| reshaped_input(graph, value.node).filter(|_| graph.is_pure(value.node));
    let mut chain = std::iter::successors(Some(middle), earlier).take(MAX_CHAIN);
    if let Some(same) = chain.find(|&value| shapes::have_same_shape(graph, value, root.into())) {
        return Ok(Patch::forward(same));
    }
    let source = earlier(&middle).or_miss("the op before it is not known to change only the shape")?;
    if undoes_expansion(graph, root, middle.node) {
        return Ok(Patch::forward(source));
    }
    if graph[root].op() == Op::Reshape {
        let [_, target] = graph.operands(root)?;
        let is_safe = graph[middle.node].op() != Op::Reshape || ignores_input_shape(graph, target, source);
        ensure(is_safe, "for an empty tensor, its -1 could come to mean another size")?;
        return Ok(Patch::new().replace_root(graph[root].operation().clone(), [source, target]));
    }
    ensure(graph.has_one_consumer(middle.node), "its input has other users")?;
    let mut patch = Patch::new();
    let target = patch.constant("shape", shapes::reshape_target(graph.dims(root.into())?)?);
    Ok(patch.replace_root(ops::reshape(graph.dtype(source)?), [source.into(), target]))
}

/// The input of a node that only changes its shape, and keeps the order of the elements.
fn reshaped_input(graph: &Editor, id: NodeId) -> Option<Value> {
    let node = &graph[id];
    let &input = node.inputs().first().filter(|_| may_only_reshape(node.op()))?;
    let long_axes = |value| Some(graph.fact(value).dims()?.iter().filter(|dim| dim.known() != Some(1)));
    let keeps_long_axes = || Some(long_axes(input)?.eq(long_axes(id.into())?));
    let only_reshapes = match node.op() {
        op if op.only_reshapes() => true,
        Op::Pack => node.inputs().len() == 1,
        Op::Unpack => node.int("num") == Some(1),
        Op::Transpose => {
            let (dims, order) = (graph.fact(input).dims()?, perm::of_transpose(graph, id).ok()?);
            order.len() == dims.len() && order.iter().filter(|&&axis| dims[axis].known() != Some(1)).is_sorted()
        }
        Op::StridedSlice => keeps_long_axes()? && graph.ints(node.inputs()[3]).ok()?.iter().all(|&stride| stride > 0),
        _ => keeps_long_axes()?,
    };
    only_reshapes.then_some(input)
}

/// This needs no known rank.
fn undoes_expansion(graph: &Editor, root: NodeId, inner: NodeId) -> bool {
    (graph[root].op(), graph[inner].op()) == (Op::Squeeze, Op::ExpandDims)
        && graph.int(graph[inner].inputs()[1]).is_ok_and(|axis| graph[root].ints("squeeze_dims") == Some(&[axis]))
}

/// If the target shape contains a 0, TensorFlow computes a -1 from the input's nonzero dimensions.
fn ignores_input_shape(graph: &Editor, target: Value, source: Value) -> bool {
    let shapes = graph.shapes();
    let is_never_empty = graph.fact(source).dims().is_some_and(|dims| dims.iter().all(|&dim| shapes.is_positive(dim)));
    is_never_empty
        || graph.fact(target).elements().is_some_and(|sizes| {
            sizes.iter().all(|&size| shapes.is_nonnegative(size))
                || sizes.iter().filter(|&&size| !shapes.is_positive(size)).count() == 1
        })
}
