use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "cast-fill",
    summary: "Folds a Cast of a Fill into the Fill's constant value.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Cast]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [filled] = graph.operands(root)?;
    let fill = graph.producer(filled, &[Op::Fill])?;
    let [shape, element] = graph.operands(fill)?;
    let element = [graph.tensor(element)?];
    let is_exact = grapline_eval::is_exact(&graph[root], &element);
    ensure(is_exact, "TensorFlow's kernel may round it in another way")?;
    let element = constants::compute(&graph[root], &element)?;
    let dtype = element.dtype();
    ensure(dtype.is_float() || matches!(dtype, DType::Bool | DType::I32 | DType::I64), "Fill may lack the dtype")?;

    let mut patch = Patch::new();
    let element = patch.constant("value", element);
    Ok(patch.replace_root(graph[fill].operation().clone().with("T", dtype), [shape.into(), element]))
}
