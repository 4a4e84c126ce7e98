//! The inputs that TensorFlow 2 runs an op on, and the CPU kernels of 1.15 refuse.

use grapline_ir::{Op, Operation};

use crate::Inputs;

/// What is not known of the inputs counts in their favour.
pub(super) fn fault(operation: &Operation, inputs: &impl Inputs) -> Option<&'static str> {
    let channel = || if operation.is_channels_first() { 1 } else { 3 };
    let size = |input: usize, axis: usize| *inputs.sizes(input)?.get(axis)?;
    let is_grouped = |channels: Option<i64>| channels.zip(size(1, 2)).is_some_and(|(all, each)| all != each);
    match operation.op() {
        Op::Conv2D if is_grouped(size(0, channel())) => {
            Some("the target has no grouped convolution; use the default --numerics, and known channels")
        }
        Op::Conv2DBackpropInput if size(0, 0) == Some(2) => {
            Some("the target needs all four input_sizes; let the pass lower run")
        }
        op if op.is_transpose() && inputs.ints(1)?.iter().any(|&axis| axis < 0) => {
            Some("the target takes no negative axis in perm; let the passes constfold and lower run")
        }
        _ => None,
    }
}
