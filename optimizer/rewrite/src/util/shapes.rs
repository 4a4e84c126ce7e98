//! What inferred shapes say about broadcasting and reshaping.

use grapline_eval::geometry;
use grapline_ir::{Op, Tensor, Value};
use grapline_shapes::Dim;

use crate::{Editor, Miss, OrMiss, ensure, util::constants};

/// Whether broadcasting `operand` against `other` is known to result in the shape of `other`.
pub fn broadcasts_to(graph: &Editor, operand: Value, other: Value) -> bool {
    match (graph.fact(operand).dims(), graph.fact(other).dims()) {
        (Some([]), _) => true,
        (Some(small), Some(large)) if small.len() <= large.len() => {
            // Against a known size other than 1, any size but that one and 1 is an error.
            let fits = |(a, b): (&Dim, &Dim)| a == b || a.known() == Some(1) || b.known().is_some_and(|size| size != 1);
            small.iter().rev().zip(large.iter().rev()).all(fits)
        }
        _ => shape_source(graph, operand) == Some(other),
    }
}

/// The tensor that `value` copies its shape from, as a `ZerosLike` does. This works even for an unknown rank.
fn shape_source(graph: &Editor, value: Value) -> Option<Value> {
    let made = graph.producer(value, &[Op::ZerosLike, Op::OnesLike, Op::Fill]).ok()?;
    let first = *graph[made].inputs().first()?;
    match graph[made].op() {
        Op::Fill => graph[graph.producer(first, &[Op::Shape]).ok()?].inputs().first().copied(),
        _ => Some(first),
    }
}

/// TensorFlow broadcasts over this many groups of axes at most, and a scalar over any number.
pub const MAX_BROADCAST_RANK: usize = 5;
/// Older versions of TensorFlow reject a higher rank.
pub const MAX_BIAS_ADD_RANK: usize = 5;

pub fn have_same_shape(graph: &Editor, a: Value, b: Value) -> bool {
    graph.fact(a).dims().is_some_and(|dims| Some(dims) == graph.fact(b).dims())
}

/// A constant `shape` input for a `Reshape` to these dims. One of them may be unknown, and becomes -1.
pub fn reshape_target(dims: &[Dim]) -> Result<Tensor, Miss> {
    let sizes: Vec<_> = dims.iter().map(|dim| dim.known().unwrap_or(-1)).collect();
    let open = sizes.iter().filter(|&&size| size < 0).count();
    ensure(open <= 1, "more than one size is unknown")?;
    ensure(open == 0 || !sizes.contains(&0), "next to a size of 0, an unknown size cannot be left to -1")?;
    constants::int_vector(&sizes)
}

/// Normalizes a possibly negative axis of a tensor of known rank.
pub fn axis_of(graph: &Editor, tensor: Value, axis: i64) -> Result<usize, Miss> {
    geometry::normalize_axis(axis, graph.dims(tensor)?.len()).or_miss("an axis is out of range")
}

/// Whether two possibly negative axes are the same, for the rank of `tensor`.
pub fn is_same_axis(graph: &Editor, tensor: Value, a: i64, b: i64) -> bool {
    a == b || axis_of(graph, tensor, a).is_ok_and(|a| Ok(a) == axis_of(graph, tensor, b))
}

/// Whether the matrix is like a vocabulary's embeddings: too large for a cache, with far more rows than columns.
pub fn is_tall(graph: &Editor, matrix: Value) -> bool {
    let sizes = graph.fact(matrix).known_shape();
    matches!(sizes.as_deref(), Some(&[rows, columns]) if rows / 8 >= columns && rows.saturating_mul(columns) >= 1 << 20)
}
