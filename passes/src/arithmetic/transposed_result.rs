use super::transposed_product;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "transposed-result",
    summary: "Removes a Transpose after a MatMul or BatchMatMul by swapping and transposing its operands. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::Transpose]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [result, _] = graph.operands(root)?;
    let matmul = graph.sole_producer(result, Op::is_matmul)?;
    let (node, [left, right]) = (&graph[matmul], graph.operands(matmul)?);
    ensure(graph.dtype(left)? == graph.dtype(right)?, "the operands have different dtypes")?;
    let [first, second] =
        transposed_product::check_swap(graph, node, root)?.map(|name| (name, node.flag(name) == Some(true)));
    let is_slow = !first.1 && products::is_tall(graph, left);
    ensure(!is_slow, "TensorFlow is slow to multiply by a tall matrix that is transposed")?;
    let mut swapped = node.operation().clone().with(first.0, !second.1).with(second.0, !first.1);
    swapped.retain_attrs(|attr| !attr.name().starts_with("grad_"));
    Ok(Patch::new().replace_root(swapped, [right, left]))
}
