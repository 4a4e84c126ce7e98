use super::{
    affine::{self, Affine},
    chain::{self, Chain, Link, MAX_LINKS},
    channels::{Direction, VIEWS},
    linear_op::{LinearOp, is_linear_op},
    step::{Step, is_step},
    weights,
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "fold-output",
    summary: "Folds batch norms and constant scales and shifts after a convolution or MatMul into its weights and one BiasAdd. At `fast`, also in half precision, and weights may underflow to zero.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Where(is_step), propose),
};

struct Fold {
    linear: LinearOp,
    chain: Chain,
    affine: Affine,
}

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let Fold { linear, chain, affine } = plan(graph, root)?;
    // Folding only at the end of the chain scales each weight once.
    ensure(next_step(graph, root).is_none_or(|next| plan(graph, next).is_err()), "it is folded with a later op")?;

    let mut patch = Patch::new();
    let mut result = linear.node.into();
    if affine.scales() {
        let scaled = weights::scaled(graph, &linear, &linear.output, &affine.scale)?;
        let scaled = patch.constant("weights", scaled);
        result = linear.add_to(graph, &mut patch, linear.data(graph).into(), scaled);
    }
    let bias = affine.shifts().then(|| linear.output_sizes(graph)).transpose()?;
    if let Some(sizes) = bias {
        result =
            linear.add_bias(graph, &mut patch, result, affine::per_channel(&affine.shift, sizes.iter().product()))?;
    }
    let result = chain.add_views(graph, &mut patch, result);
    Ok(patch.with_output(result))
}

fn plan(graph: &Editor, root: NodeId) -> Result<Fold, Miss> {
    let mut links = vec![Link::Step(Step::of(graph, root)?)];
    let mut source = links[0].input(graph).node;
    while graph.producer(source.into(), is_linear_op).is_err() {
        let link = Link::of(graph, source)?;
        ensure(graph.has_one_consumer(source), "a tensor between it and the convolution or MatMul has other users")?;
        ensure(links.len() < MAX_LINKS, "no convolution or MatMul comes shortly before it")?;
        chain::check_device(graph, source, root)?;
        source = link.input(graph).node;
        links.push(link);
    }
    links.reverse();
    let (linear, chain) = (LinearOp::of(graph, source)?, Chain(links));
    chain::check_precision(graph, linear.dtype)?;
    let affine = chain.affine(graph, linear.output.in_tensor.clone(), Direction::Forward)?;
    if affine.scales() {
        ensure(graph.has_one_consumer(source), "the convolution or MatMul has other users")?;
        chain::check_device(graph, source, root)?;
        weights::check_replaceable(graph, &linear)?;
    } else {
        let is_one_bias = chain.step_count() == 1 && graph[root].inputs().len() <= 2;
        ensure(!is_one_bias, "it is the only bias of the convolution or MatMul")?;
    }
    Ok(Fold { linear, chain, affine })
}

fn next_step(graph: &Editor, id: NodeId) -> Option<NodeId> {
    let consumers = std::iter::successors(chain::sole_consumer(graph, id), |&id| chain::sole_consumer(graph, id));
    consumers.take(MAX_LINKS).find(|&consumer| !VIEWS.contains(&graph[consumer].op()))
}
