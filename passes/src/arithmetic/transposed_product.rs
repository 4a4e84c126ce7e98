use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "transposed-product",
    summary: "Folds a Transpose of an operand into the transpose attrs of a MatMul or BatchMatMul. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Where(Op::is_matmul), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let node = &graph[root];
    let absorb = |index: usize| {
        let mut operands: [_; 2] = graph.operands(root)?;
        let transpose = graph.producer(operands[index], &[Op::Transpose])?;
        let flag = check_swap(graph, node, transpose)?[index];
        operands[index] = graph[transpose].inputs()[0];
        let flipped = !node.flag(flag).or_miss("its transpose attrs are not booleans")?;
        Ok(Patch::new().replace_root(node.operation().clone().with(flag, flipped), operands))
    };
    absorb(0).or_else(|miss: Miss| absorb(1).map_err(|_| miss))
}

/// The names of the MatMul's transpose attrs, if they can replace `transpose`.
pub(super) fn check_swap(graph: &Editor, matmul: &Operation, transpose: NodeId) -> Result<[&'static str; 2], Miss> {
    let mut order = perm::of_transpose(graph, transpose)?;
    let rank = order.len();
    ensure(rank >= 2, "its operand is not a matrix")?;
    order.swap(rank - 2, rank - 1);
    ensure(perm::is_identity(&order), "the Transpose moves more than the last two axes")?;
    let conjugates = matmul.op().is_batch_matmul() && graph.dtype(transpose.into())?.is_complex();
    ensure(!conjugates, "adj_x and adj_y would also conjugate")?;
    Ok(matmul.transpose_attrs())
}
