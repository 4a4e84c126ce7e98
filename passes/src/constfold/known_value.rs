use std::iter::successors;

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "known-value",
    summary: "Replaces a Shape, Size or Rank, or arithmetic on one, with the value that shape inference has found.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(|op| !op.is_const() && op != Op::_Arg), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let mut patch = Patch::new();
    let ports = 0..graph[root].output_count().unwrap_or(0);
    let outputs: SmallVec<[_; 1]> =
        ports.map(|port| Some(patch.constant("value", known(graph, root.output(port))?))).collect();
    ensure(outputs.iter().any(Option::is_some), "its value is not known")?;
    let passes_on = graph[root].op() == Op::Identity && graph[graph[root].inputs()[0].node].op().is_control_flow();
    ensure(!passes_on, "it is the pivot of a branch or a loop")?;
    ensure(!is_forwarded_argument(graph, root), "XLA recognizes a loop invariant only if the body forwards it")?;
    Ok(patch.with_outputs(outputs).allow_partial())
}

/// Whether the node is in a chain of `Identity` nodes from a function's argument to its result.
fn is_forwarded_argument(graph: &Editor, root: NodeId) -> bool {
    const MAX_COPIES: usize = 8;
    let is_copy = |id: NodeId| graph[id].op() == Op::Identity;
    let earlier = successors(Some(root), |&id| Some(graph[id].inputs().first().filter(|_| is_copy(id))?.node));
    let later = successors(Some(root), |&id| Some(graph[id].uses().first().filter(|_| is_copy(id))?.node));
    earlier.take(MAX_COPIES).any(|id| graph[id].op() == Op::_Arg)
        && later.take(MAX_COPIES).any(|id| graph[id].op() == Op::_Retval)
}

fn known(graph: &Editor, value: Value) -> Option<Tensor> {
    let fact = graph.fact(value);
    let elements: SmallVec<[i64; 8]> = fact.elements()?.iter().map(|element| element.known()).collect::<Option<_>>()?;
    let shape = fact.known_shape()?;
    match graph.dtype_of(value)? {
        DType::Bool => Tensor::vector(elements.iter().map(|&bit| Bool::from(bit != 0)).collect()).reshaped(&shape).ok(),
        dtype => Tensor::from_ints(dtype, &shape, &elements),
    }
}
