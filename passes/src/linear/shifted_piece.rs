use super::{
    affine::{self, Affine},
    chain,
    linear_op::{LinearOp, is_linear_op},
    step::Step,
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "shifted-piece",
    summary: "Folds a constant added to one output of a Split, such as an LSTM's forget bias, into the bias before the Split. At `fast`, also in half precision.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Where(Op::is_add), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let step = Step::of(graph, root)?;
    ensure(graph[root].output_type(0).is_some(), "its dtype is unknown")?;
    let (bias, patch) = shifted_bias(graph, root, &step)?;
    Ok(Patch::forward(step.input).together_with(bias, patch))
}

/// The BiasAdd, and what it becomes.
fn shifted_bias(graph: &Editor, root: NodeId, step: &Step) -> Result<(NodeId, Patch), Miss> {
    let split = graph.producer(step.input, &[Op::Split])?;
    let is_private = !graph[split].is_preserved() && graph.uses_of(step.input).all(|used| used.node == root);
    ensure(is_private, "the Split's output has other users")?;
    let has_no_controls = |&input: &Value| input == step.input || is_removable_constant(graph, input.node);
    ensure(
        graph[root].controls().len() == 0 && graph[root].inputs().iter().all(has_no_controls),
        "it has control inputs",
    )?;

    let [axis, whole] = graph.operands(split)?;
    let bias = graph.sole_producer(whole, &[Op::BiasAdd])?;
    let bias_step = Step::of(graph, bias)?;
    let linear = LinearOp::of(graph, graph.producer(bias_step.input, is_linear_op)?)?;
    chain::check_precision(graph, linear.dtype)?;
    let (axes, axis) = (&linear.output.in_tensor, shapes::axis_of(graph, whole, graph.int(axis)?)?);
    ensure(*axes == (axis..axis + 1), "it is not the channels that are split")?;

    let (channels, pieces) = (linear.output_sizes(graph)?[0], graph[split].output_count().unwrap_or(0));
    ensure(step.input.port() < pieces && channels.is_multiple_of(pieces), "the channels do not split evenly")?;
    let (mut shift, width) = (vec![0.0; channels], channels / pieces);
    let own = affine::per_channel(&step.affine(graph, axes)?.shift, width);
    shift[step.input.port() * width..][..width].copy_from_slice(&own);
    let joined = Affine::joining([bias_step.affine(graph, axes)?, Affine::shifting(shift)])?;

    let mut patch = Patch::new();
    let biased = linear.add_bias(graph, &mut patch, linear.node.into(), joined.shift)?;
    Ok((bias, patch.with_output(biased)))
}

/// Whether the node is a constant whose control inputs, such as those of a loop, all stay when it is removed.
fn is_removable_constant(graph: &Editor, constant: NodeId) -> bool {
    graph[constant].op() == Op::Const && graph[constant].controls().all(|source| !graph[source].uses().is_empty())
}
