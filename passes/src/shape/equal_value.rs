use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "equal-value",
    summary: "Replaces shape arithmetic with an earlier tensor of the same value, as when a shape is unpacked and packed again.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(is_root), propose),
};

fn is_root(op: Op) -> bool {
    use Op::*;
    op.only_reshapes()
        || op.is_add()
        || matches!(op, Pack | ConcatV2 | StridedSlice | Slice | GatherV2 | Cast | Prod | Shape)
        || matches!(op, Sub | Mul | FloorDiv | Maximum | Minimum)
}

/// How many of the nodes before the root to look at.
const SEARCH_LIMIT: usize = 24;

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let wanted = graph.fact(root.into());
    ensure(wanted.elements().is_some(), "nothing is known of its value")?;
    let is_equal = |value: Value| {
        let fact = graph.fact(value);
        (fact.elements(), fact.dims()) == (wanted.elements(), wanted.dims())
            && graph.dtype_of(value) == graph.dtype_of(root.into())
    };
    let mut earlier: SmallVec<[Value; SEARCH_LIMIT]> =
        graph[root].inputs().iter().copied().take(SEARCH_LIMIT).collect();
    let mut next = 0;
    while let Some(&value) = earlier.get(next).filter(|_| next < SEARCH_LIMIT) {
        next += 1;
        if is_equal(value) {
            return Ok(Patch::forward(value));
        }
        let node = &graph[value.node];
        if graph.is_pure(value.node) && !node.op().is_control_flow() && graph.constant(value).is_err() {
            earlier.extend(
                node.inputs().iter().copied().take(SEARCH_LIMIT).filter(|&input| graph.constant(input).is_err()),
            );
        }
    }
    Err(Miss("nothing that it is computed from has its value"))
}
