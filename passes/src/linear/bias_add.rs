use super::{
    chain::{self, Chain, Link, MAX_LINKS},
    channels::{self, Direction, VIEWS},
    linear_op::{LinearOp, is_linear_op},
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "bias-add",
    summary: "Turns a per-channel addition after a convolution or MatMul into a BiasAdd directly after it, before any Reshape or Transpose.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(|op| op.is_add() || op.is_bias_add() || op == Op::Sub), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [left, right] = graph.operands(root)?;
    match graph[root].op().is_add() {
        true => ops::in_either_order([left, right], |tensor, bias| with_bias(graph, root, tensor, bias)),
        false => with_bias(graph, root, left, right),
    }
}

fn with_bias(graph: &Editor, root: NodeId, tensor: Value, bias: Value) -> Result<Patch, Miss> {
    let (mut views, mut source) = (Chain(Vec::new()), tensor);
    while views.0.len() < MAX_LINKS
        && let Ok(view) = graph.sole_producer(source, VIEWS)
    {
        chain::check_device(graph, view, root)?;
        views.0.insert(0, Link::View(view));
        source = graph[view].inputs()[0];
    }
    let is_gated =
        || graph[root].uses().len() > 1 && graph[root].uses().iter().any(|used| graph[used.node].op() == Op::Mul);
    let is_fused_as_it_is = graph.context().has_plugin && !views.0.is_empty() && is_gated();
    ensure(!is_fused_as_it_is, "a plugin matches a GELU directly after its bias")?;
    let is_dilated = views.views().any(|view| graph[view].op() == Op::BatchToSpaceND);
    ensure(
        !is_dilated || graph.constant(bias).is_ok(),
        "the TFLite converter needs a variable bias after BatchToSpaceND",
    )?;
    let linear = LinearOp::of(graph, graph.producer(source, is_linear_op)?)?;
    ensure(graph[root].op() != Op::BiasAdd || !views.0.is_empty(), "it already follows the convolution or MatMul")?;
    let (operation, shape) = linear.bias_operation(graph)?;
    ensure(operation.op() == Op::BiasAdd, "BiasAdd does not support the channel axis, or Grappler would misfuse it")?;

    let follow = |axes, view| channels::across(graph, view, axes, Direction::Forward);
    let axes = views.views().fold(linear.output.in_tensor.clone(), follow);
    let dims = graph.dims(tensor)?;
    let bias_shape = graph.fact(bias).known_shape().or_miss("the bias's shape is unknown")?;
    let mut aligned = bias_shape.to_vec();
    if graph[root].is_channels_first() {
        aligned.resize(dims.len().saturating_sub(1), 1);
    }
    let fits = dims.len().checked_sub(aligned.len()).is_some_and(|missing| {
        let size = |axis: usize| axis.checked_sub(missing).map_or(1, |axis| aligned[axis]) as i64;
        (0..dims.len()).all(|axis| Some(size(axis)) == if axes.contains(&axis) { dims[axis].known() } else { Some(1) })
    });
    ensure(fits && (!axes.is_empty() || shape == [1]), "it does not add one number per channel")?;

    let mut patch = Patch::new();
    let bias = if graph[root].op() == Op::Sub {
        let negated = constants::compute(&Operation::new(Op::Neg).with("T", linear.dtype), &[vector(graph, bias)?])?;
        patch.constant("bias", negated)
    } else if bias_shape[..] == shape[..] {
        bias.into()
    } else {
        patch.constant("bias", vector(graph, bias)?)
    };
    let biased = patch.add("biased", operation, [source.into(), bias]);
    let result = views.add_views(graph, &mut patch, biased);
    Ok(patch.with_output(result))
}

fn vector(graph: &Editor, constant: Value) -> Result<Tensor, Miss> {
    let constant = graph.constant(constant)?;
    let tensor =
        constant.to_tensor(8 * super::linear_op::MAX_CHANNELS).and_then(|tensor| tensor.reshaped(&[constant.count()]));
    tensor.or_miss("a constant is damaged, or too large to materialize")
}
