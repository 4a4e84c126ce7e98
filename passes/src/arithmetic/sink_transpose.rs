use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "sink-transpose",
    summary: "Moves a Transpose past an elementwise op, if it then merges with another Transpose. At `safe`, also past ops such as Relu and Exp, whose bits can depend on an element's position. At `fast`, also past a Cast of floats to integers, and complex arithmetic.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(|op| op.is_elementwise() && !op.is_identity()), propose),
};

/// How many nodes to search for the Transpose that makes the move worthwhile.
const SEARCH_LIMIT: usize = 32;

/// Whether each element gets the same bits wherever it lies in the tensor.
fn is_exact(node: &Operation) -> bool {
    let dtype = node.input_type(node.input_count().unwrap_or(1).saturating_sub(1));
    dtype.is_some_and(|it| !it.is_complex() && (!it.is_float() || node.op().is_position_independent()))
}

fn may_pass(graph: &Editor, id: NodeId) -> bool {
    let node = &graph[id];
    graph.is_pure(id)
        && node.op().is_elementwise()
        && (is_exact(node) || graph.allows(Numerics::Safe))
        && (!ops::depends_on_position(node) || graph.allows(Numerics::Fast))
        && !node.accepts_incompatible_shapes()
}

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let inputs = graph[root].inputs();
    let is_leaving = |input: &&Value| graph.sole_producer(**input, &[Op::Transpose]).is_ok();
    let first = inputs.iter().find(is_leaving).or_miss("no operand is a Transpose that only it reads")?;
    ensure(may_pass(graph, root), "its result may depend on an element's position")?;
    let order = perm::of_transpose(graph, first.node)?;
    ensure(
        inputs.len() == 1 || order.len() <= shapes::MAX_BROADCAST_RANK,
        "TensorFlow may not be able to broadcast the untransposed operands",
    )?;
    let saves_one = inputs.iter().filter(is_leaving).any(|other| other != first);
    ensure(saves_one || leads_to_transpose(graph, root), "the Transpose would not merge with another")?;

    let mut patch = Patch::new();
    let operands: Vec<_> =
        inputs.iter().map(|&input| untransposed(graph, &mut patch, input, &order)).collect::<Result<_, _>>()?;
    let mut operation = graph[root].operation().clone();
    operation.retain_attrs(|attr| !attr.name().starts_with('_'));
    let result = patch.add("untransposed", operation, operands);
    let order = patch.constant("perm", perm::to_tensor(&order));
    let patch = patch.replace_root(ops::transpose(graph.dtype(root.into())?), [result, order]);
    Ok(if is_exact(&graph[root]) || graph[root].op().picks_either_zero() { patch } else { patch.inexact() })
}

/// A tensor that, transposed by `order`, is equivalent to `value` under broadcasting.
fn untransposed(graph: &Editor, patch: &mut Patch, value: Value, order: &[usize]) -> Result<Operand, Miss> {
    if let Ok(transpose) = graph.producer(value, &[Op::Transpose])
        && perm::of_transpose(graph, transpose)?[..] == *order
    {
        return Ok(graph[transpose].inputs()[0].into());
    }
    let dims = graph.dims(value)?;
    ensure(dims.len() <= order.len(), "another operand has a higher rank")?;
    if dims.iter().all(|dim| dim.known() == Some(1)) {
        return Ok(value.into());
    }
    let tensor =
        graph.tensor(value).or_miss("another operand is neither a constant nor transposed by the same perm")?;
    let shape: Vec<_> =
        std::iter::repeat_n(1, order.len() - tensor.rank()).chain(tensor.shape().iter().copied()).collect();
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(at, &axis)| inverse[axis] = at);
    let inputs = [tensor.reshaped(&shape).or_miss("a constant is damaged")?, perm::to_tensor(&inverse)];
    Ok(patch.constant("operand", constants::compute(&ops::transpose(tensor.dtype()), &inputs)?))
}

fn leads_to_transpose(graph: &Editor, mut id: NodeId) -> bool {
    for _ in 0..SEARCH_LIMIT {
        let mut consumers = graph[id].uses().iter().map(|used| used.node);
        if graph[id].is_preserved() || graph[id].uses().len() > SEARCH_LIMIT {
            return false;
        }
        // The other Transpose is removed, even if this one has to stay for other consumers.
        if consumers.clone().any(|consumer| graph[consumer].op() == Op::Transpose) {
            return true;
        }
        match consumers.next() {
            Some(consumer) if graph.has_one_consumer(id) && may_pass(graph, consumer) => id = consumer,
            _ => return false,
        }
    }
    false
}
