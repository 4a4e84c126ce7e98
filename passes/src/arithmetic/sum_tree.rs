use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "sum-tree",
    summary: "Merges a tree of integer additions of one shape into one AddN. At `fast`, also floats.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Add, Op::AddV2, Op::AddN]), propose),
};

/// Bounds the work on a long chain, and the tensors that must be held at once.
const MAX_TERMS: usize = 64;

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let dtype = graph.dtype(root.into())?;
    let is_integer = matches!(dtype, DType::I32 | DType::I64);
    ensure(is_integer || dtype.is_float() && graph.allows(Numerics::Fast), "reassociating would change the rounding")?;
    let is_same_shape_sum = |id: NodeId| {
        let is_term = |&term: &Value| shapes::have_same_shape(graph, term, id.into()) && graph.constant(term).is_err();
        graph[id].inputs().iter().all(is_term)
    };
    ensure(is_same_shape_sum(root), "a term is a constant, or may be broadcast")?;
    let mut terms = Vec::new();
    for &input in graph[root].inputs() {
        match graph.sole_producer(input, &[Op::Add, Op::AddV2, Op::AddN]) {
            Ok(inner) if is_same_shape_sum(inner) => terms.extend(graph[inner].inputs()),
            _ => terms.push(input),
        }
    }
    ensure(terms.len() > graph[root].inputs().len(), "no term is a sum that only it reads")?;
    ensure(terms.len() <= MAX_TERMS, "the AddN would have too many operands")?;
    Ok(Patch::new().replace_root(Operation::new(Op::AddN).with("T", dtype).with("N", terms.len() as i64), terms))
}
