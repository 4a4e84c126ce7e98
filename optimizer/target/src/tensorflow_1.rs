//! Inputs that TensorFlow 2 supports but the CPU kernels of TensorFlow 1.15 reject.

use grapline_ir::{Op, Operation};

use crate::Inputs;

/// Unknown shapes and values are assumed to be supported.
pub(super) fn quirk(operation: &Operation, inputs: &impl Inputs) -> Option<&'static str> {
    let channel = || if operation.is_channels_first() { 1 } else { 3 };
    let size = |input: usize, axis: usize| *inputs.sizes(input)?.get(axis)?;
    let is_grouped = |channels: Option<i64>| channels.zip(size(1, 2)).is_some_and(|(all, each)| all != each);
    match operation.op() {
        Op::Conv2D if is_grouped(size(0, channel())) => {
            Some("the target has no grouped convolution; use the default --numerics, and known channels")
        }
        Op::Conv2DBackpropInput if size(0, 0) == Some(2) => {
            Some("the target needs all four input_sizes; enable the pass lower")
        }
        op if op.is_transpose() && inputs.ints(1)?.iter().any(|&axis| axis < 0) => {
            Some("the target takes no negative axis in perm; enable the passes constfold and lower")
        }
        _ => None,
    }
}
