use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "transpose-chain",
    summary: "Merges two Transpose ops into one, or removes both if they cancel.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Transpose]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [middle, _] = graph.operands(root)?;
    let inner = graph.producer(middle, &[Op::Transpose])?;
    let [source, _] = graph.operands(inner)?;
    let (first, second) = (perm::of_transpose(graph, inner)?, perm::of_transpose(graph, root)?);
    ensure(first.len() == second.len(), "the two perms have different lengths")?;
    let both: Vec<_> = second.iter().map(|&axis| first[axis]).collect();
    if perm::is_identity(&both) {
        return Ok(Patch::forward(source));
    }
    let mut patch = Patch::new();
    let order = patch.constant("perm", perm::to_tensor(&both));
    Ok(patch.replace_root(ops::transpose(graph.dtype(source)?), [source.into(), order]))
}
