//! Without oneDNN, TensorFlow packs a transposed right operand element by element. For a language model's head, that
//! takes several times as long as the product. A variable cannot be transposed ahead of time, so it changes sides.

use super::check_runs_in_tensorflow;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "tall-weights",
    summary: "Swaps the operands of a MatMul by a tall, transposed variable, such as tied embeddings, and transposes the result. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::MatMul]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [rows, weights] = graph.operands(root)?;
    ensure(graph[root].transposes() == Some([false, true]), "only its weights would have to be transposed")?;
    ensure(products::is_tall(graph, weights) && !products::is_tall(graph, rows), "its weights are not tall")?;
    let source = graph.producer(weights, &[Op::Identity]).map_or(weights, |identity| graph[identity].inputs()[0]);
    ensure(graph.constant(source).is_err(), "its weights can be transposed ahead of time")?;
    // One row needs no packing. From as many rows as the weights have columns, the Transpose costs more than it saves.
    let (count, [_, width]) =
        (graph.dims(rows)?.first().and_then(|size| size.known()), products::large_matrix(graph, weights)?);
    ensure(count.is_none_or(|count| (2..width as i64).contains(&count)), "it has one row, or many")?;
    ensure(ops::is_on_cpu(graph, root), "it is not placed on a CPU")?;
    check_runs_in_tensorflow(graph, root)?;
    let (mut patch, dtype) = (Patch::new(), products::check_dtype(graph, root)?);
    let swapped = patch.add("swapped", products::matmul(dtype).with("transpose_b", true), [weights, rows]);
    let order = patch.constant("perm", perm::to_tensor(&[1, 0]));
    Ok(patch.replace_root(ops::transpose(dtype), [swapped, order]))
}
