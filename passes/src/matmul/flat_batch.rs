//! TensorFlow multiplies each matrix of a batch on its own, and packs the shared weights again for each.

use super::check_runs_in_tensorflow;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "flat-batch",
    summary: "Turns a BatchMatMul of a batch by one matrix into a single MatMul of all the batch's rows. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Where(Op::is_batch_matmul), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [batch, right] = graph.operands(root)?;
    let (dims, weights) = (graph.dims(batch)?, matrix_in(graph, right)?);
    ensure(graph.dims(right)?.len() <= dims.len(), "its weights have a higher rank than its batch")?;
    let [rows, columns] = products::large_matrix(graph, weights)?;
    let Some([false, is_transposed]) = graph[root].transposes() else { return Err(Miss("its batch is transposed")) };
    let is_single = dims.iter().rev().skip(2).all(|size| size.known() == Some(1));
    ensure(is_transposed || !is_single, "its batch is one matrix already")?;
    check_runs_in_tensorflow(graph, root)?;
    let dtype = products::check_dtype(graph, root)?;
    let matmul = products::matmul(dtype).with("transpose_b", is_transposed);
    if dims.len() == 2 {
        return Ok(Patch::new().replace_root(matmul, [batch, weights]));
    }
    let (mut patch, sizes) = (Patch::new(), if is_transposed { [columns, rows] } else { [rows, columns] });
    let result = products::project(&mut patch, (matmul, dtype), [batch.into(), weights.into()], sizes)?;
    Ok(patch.with_output(result))
}

/// The operand if it is a matrix, or else the matrix to which it adds axes of size 1.
fn matrix_in(graph: &Editor, operand: Value) -> Result<Value, Miss> {
    let dims = graph.dims(operand)?;
    if dims.len() == 2 {
        return Ok(operand);
    }
    let shaped = graph.producer(operand, |op: Op| op.only_reshapes() || op == Op::Pack)?;
    let matrix = graph[shaped].inputs()[0];
    let (batch, last) = dims.split_at(dims.len().saturating_sub(2));
    let adds_ones = batch.iter().all(|size| size.known() == Some(1)) && graph.dims(matrix)? == last;
    ensure(adds_ones && last.len() == 2, "each matrix of the batch may have weights of its own")?;
    Ok(matrix)
}
