use super::check_refused;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "transposed-operand",
    summary: "Replaces the transpose attrs of a MatMul with explicit Transpose ops. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::MatMul]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let (node, operands) = (&graph[root], graph.operands::<2>(root)?);
    let is_transposed = node.transposes().or_miss("its transpose attrs are not booleans")?;
    let plain = node.operation().clone().with("transpose_a", false).with("transpose_b", false);
    ensure(
        is_transposed.contains(&true) && target_allows(graph, &plain, &operands),
        "it is rejected for another reason",
    )?;

    let (mut patch, dtype) = (Patch::new(), graph.dtype(root.into())?);
    let order = patch.constant("order", perm::to_tensor(&[1, 0]));
    let inputs = [0, 1].map(|index| match is_transposed[index] {
        true => patch.add("transposed", ops::transpose(dtype), [operands[index].into(), order]),
        false => operands[index].into(),
    });
    Ok(patch.replace_root(plain, inputs))
}
