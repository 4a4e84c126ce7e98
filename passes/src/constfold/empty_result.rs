use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "empty-result",
    summary: "Replaces an op whose result is known to have no elements with an empty constant.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(|op| !op.is_const() && !matches!(op, Op::_Arg | Op::Identity)), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let is_empty = graph.dims(root.into())?.iter().any(|dim| dim.known() == Some(0));
    ensure(is_empty && graph[root].output_count() == Some(1), "it is not known to output one empty tensor")?;
    let shape = graph.fact(root.into()).known_shape().or_miss("its shape is not known")?;
    let empty = match graph.dtype(root.into())? {
        DType::String => Tensor::from_strings(&shape, Vec::new()),
        dtype => Tensor::from_words(dtype, &shape, Vec::<u8>::new()),
    };
    Ok(Patch::constants([empty.or_miss("a constant cannot have its dtype")?]))
}
