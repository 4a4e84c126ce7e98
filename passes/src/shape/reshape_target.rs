use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "reshape-target",
    summary: "Replaces the computed shape of a Reshape with a constant, with -1 for the one unknown size.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Reshape]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [input, target] = graph.operands(root)?;
    ensure(graph.constant(target).is_err(), "its shape input is already a constant")?;
    let mut patch = Patch::new();
    let target = patch.constant("shape", shapes::reshape_target(graph.dims(root.into())?)?);
    Ok(patch.replace_root(ops::reshape(graph.dtype(input)?), [input.into(), target]))
}
