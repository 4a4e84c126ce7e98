use super::check_refused;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "flat-softmax",
    summary: "Reshapes the input of a Softmax to a matrix, and the result back, if the target does not accept its rank.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Softmax, Op::LogSoftmax]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let ([logits], dtype) = (graph.operands(root)?, graph.dtype(root.into())?);
    let dims = graph.dims(logits)?;
    ensure(dims.len() > 2 && target_allows(graph, &graph[root], &[]), "it is rejected for another reason")?;
    let classes =
        dims[dims.len() - 1].known().filter(|&size| size > 0).or_miss("the length of its rows is not known")?;

    let mut patch = Patch::new();
    let flat = patch.constant("shape", constants::int_vector(&[-1, classes])?);
    let rows = patch.add("rows", ops::reshape(dtype), [logits.into(), flat]);
    let rows = patch.add_like("flat", &graph[root], rows);
    let shape = patch.constant("shape", shapes::reshape_target(dims)?);
    Ok(patch.replace_root(ops::reshape(dtype), [rows, shape]))
}
