//! The permutations of `Transpose` ops.

use grapline_eval::geometry;
use grapline_ir::Dims;

use crate::prelude::*;

/// The constant permutation of a `Transpose`.
pub(crate) fn of_transpose(graph: &Editor, transpose: NodeId) -> Result<Dims, Miss> {
    let [_, order] = graph.operands(transpose)?;
    ensure(graph.constant(order)?.shape().len() == 1, "perm is not a vector")?;
    geometry::permutation(&graph.ints(order)?).or_miss("perm is not a valid permutation")
}

pub(crate) fn to_tensor(order: &[usize]) -> Tensor {
    Tensor::vector(order.iter().map(|&axis| axis as i32).collect())
}

pub(crate) fn is_identity(order: &[usize]) -> bool {
    order.iter().copied().eq(0..order.len())
}
