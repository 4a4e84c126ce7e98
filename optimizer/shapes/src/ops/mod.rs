//! The shape functions. They match TensorFlow's kernels, which its own shape functions do not always do.

mod array;
mod context;
mod elementwise;
mod handles;
mod import_checks;
mod indexing;
mod joining;
mod linalg;
mod media;
mod parsing;
mod pattern;
mod patterns;
mod reduction;
mod required_shapes;
mod reshape;
mod slicing;
mod source;
mod values;
mod window;

use grapline_ir::{Op, Operation};

use crate::{Fact, algebra::Symbols, table::Outputs};
use context::Context;

/// Emits the facts of a node's outputs in order. If it returns `None`, the remaining outputs are unknown.
type ShapeFunction = fn(&mut Context) -> Option<()>;

/// Whether anything is inferred of the op's outputs.
pub fn has_shape_function(op: Op) -> bool {
    let is_flow = op.is_call() || op.is_merge() || op.is_exit() || op.is_next_iteration();
    is_flow || op.is_variable() || shape_function(op).is_some()
}

/// `None` if the op has no shape function.
pub(crate) fn infer(
    symbols: &mut Symbols,
    node: &Operation,
    inputs: &[&Fact],
    producer_version: i32,
) -> Option<Outputs> {
    let function = shape_function(node.op())?;
    let mut context = Context { symbols, node, inputs, producer_version, outputs: Outputs::new() };
    function(&mut context);
    Some(context.outputs)
}

/// Like [`infer`], but `None` if TensorFlow's own shape function could reject inputs of these shapes and values.
pub(crate) fn infer_as_imported(
    symbols: &mut Symbols,
    node: &Operation,
    inputs: &[&Fact],
    producer_version: i32,
) -> Option<Outputs> {
    let mut context = Context { symbols, node, inputs, producer_version, outputs: Outputs::new() };
    let failed = shape_function(node.op()).is_some_and(|function| function(&mut context).is_none());
    (!import_checks::is_rejected(&mut context, failed)).then_some(context.outputs)
}

fn shape_function(op: Op) -> Option<ShapeFunction> {
    (source::function(op).or_else(|| elementwise::function(op)))
        .or_else(|| reshape::function(op))
        .or_else(|| joining::function(op))
        .or_else(|| slicing::function(op))
        .or_else(|| array::function(op))
        .or_else(|| indexing::function(op))
        .or_else(|| reduction::function(op))
        .or_else(|| linalg::function(op))
        .or_else(|| window::function(op))
        .or_else(|| handles::function(op))
        .or_else(|| media::function(op))
        .or_else(|| parsing::function(op))
        .or_else(|| patterns::function(op))
}
