//! Keeps Grappler from flipping an integer with a constant that it did not have before, such as a frozen variable.
//!
//! It turns a division by a constant into a multiplication, reassociates sums and products around one, and moves a
//! constant factor into a filter. It does not look through an `Identity` that it may not remove.

use grapline_ir::{Graph, Node, Op, Value};

use super::{insert_before, opaque_identity};

/// A constant that the input had is hidden too if it was moved or merged. That only keeps the graph's own rounding.
pub(super) fn hide_from_grappler(graph: &mut Graph, reaches_discontinuity: impl Fn(Value) -> bool) {
    let mut exposed = Vec::new();
    for (id, node) in graph.nodes().filter(|&(id, _)| reaches_discontinuity(id.into())) {
        let constants = node.inputs().iter().enumerate().filter_map(|(index, &input)| {
            let source = &graph[input.node];
            let constant = source.constant().filter(|_| !(source.is_pristine() && node.is_pristine()))?;
            let dtype = Some(constant.dtype()).filter(|dtype| dtype.is_float() || dtype.is_complex())?;
            is_rewritten(graph, node, index).then_some((id, index, dtype))
        });
        exposed.extend(constants);
    }
    for (id, index, dtype) in exposed {
        insert_before(graph, id, index, "opaque_input", opaque_identity(dtype));
    }
}

/// Whether Grappler may change the node's rounding if this input is a constant.
fn is_rewritten(graph: &Graph, node: &Node, index: usize) -> bool {
    let follows =
        |is_same_kind: &dyn Fn(Op) -> bool| node.inputs().iter().any(|input| is_same_kind(graph[input.node].op()));
    match node.op() {
        Op::Div | Op::RealDiv | Op::Xdivy | Op::Pow if index == 1 => true,
        op => is_sum(op) && follows(&is_sum) || is_product(op) && follows(&is_product),
    }
}

fn is_sum(op: Op) -> bool {
    op.is_add() || op.is_bias_add() || op == Op::Sub
}

fn is_product(op: Op) -> bool {
    matches!(op, Op::Mul | Op::Div | Op::RealDiv) || op.is_convolution()
}
