use super::{check_refused, first_accepted, with_op_version};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "older-product",
    summary: "Turns a BatchMatMulV3 or V2 that casts and broadcasts nothing into an older version, or into a MatMul. At `safe`, also a batch times one matrix, by reshaping the batch into the rows of one MatMul.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(Op::is_batch_matmul), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let ([left, right], dtype) = (graph.operands(root)?, graph.dtype(root.into())?);
    ensure(graph.dtype(left)? == dtype && graph.dtype(right)? == dtype, "it casts its operands")?;
    let typed = graph[root].operation().clone().with("T", dtype);
    let batch = |value| graph.dims(value).map(|dims| &dims[..dims.len().saturating_sub(2)]);

    let plain = || ensure(batch(left)?.is_empty() && batch(right)?.is_empty(), "it may broadcast a batch");
    let unbroadcast = || ensure(batch(left)? == batch(right)?, "it may broadcast a batch");
    let candidates = [
        plain().and_then(|()| matmul(&typed, dtype)),
        with_op_version(&typed, Op::BatchMatMulV2),
        unbroadcast().and_then(|()| with_op_version(&typed, Op::BatchMatMul)),
    ];
    match first_accepted(graph, root, candidates) {
        Ok(operation) => Ok(Patch::new().replace_root(operation, [left, right])),
        Err(_) if batch(right) == Ok(&[]) && plain().is_err() => as_rows(graph, root, matmul(&typed, dtype)?),
        Err(miss) => Err(miss),
    }
}

fn matmul(batched: &Operation, dtype: DType) -> Result<Operation, Miss> {
    let [first, second] = batched.transposes().or_miss("its transpose attrs are not booleans")?;
    ensure(!dtype.is_complex() || !(first || second), "MatMul does not conjugate")?;
    Ok(with_op_version(batched, Op::MatMul)?.with("transpose_a", first).with("transpose_b", second))
}

/// A batch of matrices times one matrix is one taller matrix times it.
fn as_rows(graph: &Editor, root: NodeId, matmul: Operation) -> Result<Patch, Miss> {
    ensure(graph.allows(Numerics::Safe), "TensorFlow may sum a taller matrix in another order")?;
    ensure(matmul.flag("transpose_a") == Some(false), "its batch is transposed")?;
    let ([left, right], dtype) = (graph.operands(root)?, graph.dtype(root.into())?);
    let width = graph.dims(left)?.last().and_then(|dim| dim.known()).filter(|&width| width > 0);
    let mut patch = Patch::new();
    let tall = constants::int_vector(&[-1, width.or_miss("the length of its rows is not known")?])?;
    let tall = patch.constant("shape", tall);
    let rows = patch.add("rows", ops::reshape(dtype), [left.into(), tall]);
    let product = patch.add("product", matmul, [rows, right.into()]);
    let shape = patch.constant("shape", shapes::reshape_target(graph.dims(root.into())?)?);
    Ok(patch.replace_root(ops::reshape(dtype), [product, shape]))
}
