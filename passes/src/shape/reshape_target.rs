use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "reshape-target",
    summary: "Gives a Reshape a constant target, with -1 for the one size that is not known.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Reshape]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [input, target] = graph.operands(root)?;
    ensure(graph.constant(target).is_err(), "its target is a constant already")?;
    let mut patch = Patch::new();
    let target = patch.constant("shape", shapes::reshape_target(graph.dims(root.into())?)?);
    Ok(patch.replace_root(ops::reshape(graph.dtype(input)?), [input.into(), target]))
}
