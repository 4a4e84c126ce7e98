//! Rules for the nodes that OpenCV misreads because of their neighbours. They run once the other passes are done.

pub(super) mod bounded_softplus;
pub(super) mod constant_operand;
pub(super) mod explicit_broadcast;
pub(super) mod explicit_padding;
pub(super) mod image_reshape;
pub(super) mod image_transpose;
pub(super) mod joined_rows;
pub(super) mod marked_image;
pub(super) mod plain_slices;
pub(super) mod pooled_reduction;
pub(super) mod separate_input;

use grapline_target::{Cause, ImportProblem};

use crate::prelude::*;

/// Tries `propose` once at each node whose op and problem are wanted.
fn at_misreadings(
    graph: &mut Editor,
    rule: &Rule,
    is_wanted: fn(Op, Cause) -> bool,
    propose: fn(&Editor, NodeId, Cause) -> Result<Patch, Miss>,
) {
    let mut seen = FxHashSet::default();
    for ImportProblem { node, cause } in graph.problems() {
        let is_float = !graph[node].is_removed() && graph.dtype(node.into()) == Ok(DType::F32);
        if is_float && graph[node].matches_signature() && is_wanted(graph[node].op(), cause) && seen.insert(node) {
            _ = graph.attempt(rule, node, |graph| propose(graph, node, cause));
        }
    }
}

fn typed(op: Op) -> Operation {
    Operation::new(op).with("T", DType::F32)
}

/// It changes nothing but the sign of -0.0, and its `data_format` tells OpenCV that an image has its channels last.
fn identity_pool() -> Operation {
    let window = typed(Op::AvgPool).with("ksize", vec![1; 4]).with("strides", vec![1; 4]);
    window.with("padding", "VALID").with("data_format", "NHWC")
}

fn transposed(patch: &mut Patch, source: Operand, order: &[usize]) -> Operand {
    let order = patch.constant("order", perm::to_tensor(order));
    patch.add("transposed", typed(Op::Transpose), [source, order])
}

fn concatenated(patch: &mut Patch, pieces: Vec<Operand>, axis: usize) -> Operand {
    let (operation, axis) = (typed(Op::ConcatV2).with("N", pieces.len() as i64), Tensor::scalar(axis as i32));
    let axis = patch.constant("axis", axis);
    patch.add("joined", operation, pieces.into_iter().chain([axis]))
}
