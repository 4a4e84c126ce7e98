//! The shape functions.

mod context;

use grapline_ir::{Op, Operation};

use crate::{Dim, Fact, algebra::Symbols, table::Outputs};
use context::Context;

/// Emits the facts of a node's outputs in order. When it gives `None`, the outputs not yet emitted are unknown.
type ShapeFunction = fn(&mut Context) -> Option<()>;

/// Whether anything is inferred of the op's outputs.
pub fn has_shape_function(op: Op) -> bool {
    let is_variable = matches!(op, Op::Variable | Op::VariableV2 | Op::VarHandleOp);
    let is_flow = op.is_call() || op.is_merge() || op.is_exit() || op.is_next_iteration();
    is_variable || is_flow || shape_function(op).is_some()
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

fn shape_function(op: Op) -> Option<ShapeFunction> {
    Some(match op {
        Op::Identity => |c| c.emit_fact(c.input(0).clone()),
        Op::Placeholder => |c| {
            let fact = Fact::declared(c.node.shape("shape")?);
            (fact.rank() != Some(0) || c.producer_version > 21).then_some(())?;
            c.emit_fact(fact)
        },
        Op::Const => |c| c.emit(&c.node.tensor("value")?.shape().iter().map(|&n| Dim::of_count(n)).collect::<Vec<_>>()),
        Op::Shape => |c| c.emit_fact(Fact::of_dims(&[Dim::of_count(c.dims(0)?.len())]).with_elements(c.dims(0)?)),
        _ => return None,
    })
}
