use crate::{layouts, prelude::*};

pub(super) const RULE: Rule = Rule {
    name: "transposed-product",
    summary: "Has a matrix product transpose its own operand. TensorFlow may then add up the products in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::MatMul, Op::BatchMatMul, Op::BatchMatMulV2, Op::BatchMatMulV3]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let node = &graph[root];
    let flags = if node.op() == Op::MatMul { ["transpose_a", "transpose_b"] } else { ["adj_x", "adj_y"] };
    let absorb = |index: usize| {
        let mut operands: [_; 2] = graph.operands(root)?;
        let transpose = graph.producer(operands[index], &[Op::Transpose])?;
        let mut order = layouts::permutation_of(graph, transpose)?;
        let rank = order.len();
        ensure(rank >= 2, "its operand is not a matrix")?;
        order.swap(rank - 2, rank - 1);
        ensure(layouts::is_identity(&order), "the Transpose moves more than the last two axes")?;
        ensure(node.op() == Op::MatMul || !graph.dtype(operands[index])?.is_complex(), "the flag would conjugate too")?;
        operands[index] = graph[transpose].inputs()[0];
        let flipped = !node.flag(flags[index]).or_miss("its flags are not booleans")?;
        Ok(Patch::new().becoming(node.operation().clone().with(flags[index], flipped), operands))
    };
    absorb(0).or_else(|miss: Miss| absorb(1).map_err(|_| miss))
}
