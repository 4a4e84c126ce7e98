//! The permutations of `Transpose` ops.

use grapline_eval::geometry;
use grapline_ir::{Dims, NodeId, Tensor};

use crate::{Editor, Miss, OrMiss, ensure};

/// The constant permutation of a `Transpose`.
pub fn of_transpose(graph: &Editor, transpose: NodeId) -> Result<Dims, Miss> {
    let [_, order] = graph.operands(transpose)?;
    ensure(graph.constant(order)?.shape().len() == 1, "perm is not a vector")?;
    geometry::permutation(&graph.ints(order)?).or_miss("perm is not a valid permutation")
}

pub fn to_tensor(order: &[usize]) -> Tensor {
    Tensor::vector(order.iter().map(|&axis| axis as i32).collect())
}

pub fn is_identity(order: &[usize]) -> bool {
    order.iter().copied().eq(0..order.len())
}
