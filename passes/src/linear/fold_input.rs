use super::{
    affine::{self, Affine},
    chain::{self, Chain, Link, MAX_LINKS},
    channels::Direction,
    linear_op::{LinearOp, is_linear_op},
    step::Step,
    weights,
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "fold-input",
    summary: "Folds a constant scale before a convolution or MatMul into its weights, and a small shift before an unpadded one into its bias. At `fast`, also in half precision, and weights may underflow to zero.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Where(is_linear_op), propose),
};

/// A larger shift may be there to centre the data. Without it, the op would sum large terms that cancel.
const MAX_SHIFT: f64 = 16.0;

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let linear = LinearOp::of(graph, root)?;
    graph.constant(linear.weights(graph))?;
    let (mut chain, mut source) = (Chain(Vec::new()), linear.data(graph));
    while chain.0.len() < MAX_LINKS
        && graph.has_one_consumer(source.node)
        && chain::check_device(graph, source.node, root).is_ok()
        && let Ok(link) = Link::of(graph, source.node)
    {
        source = link.input(graph);
        chain.0.insert(0, link);
    }

    // The longest suffix of the chain that can be folded.
    let mut outcome = Err(Miss("its input is not a scale or shift that only it reads"));
    while outcome.is_err() && !chain.0.is_empty() {
        if let Link::Step(first) = &chain.0[0] {
            outcome = plan(graph, &linear, &chain).map(|affine| (first.input, affine));
        }
        if outcome.is_err() {
            chain.0.remove(0);
        }
    }
    let (source, affine) = outcome?;

    let mut patch = Patch::new();
    let data = chain.add_views(graph, &mut patch, source.into());
    let weights = match affine.scales() {
        true => patch.constant("weights", weights::scaled(graph, &linear, &linear.input, &affine.scale)?),
        false => linear.weights(graph).into(),
    };
    let mut result = linear.add_to(graph, &mut patch, data, weights);
    if affine.shifts() {
        result = linear.add_bias(graph, &mut patch, result, weights::applied_to(graph, &linear, &affine.shift)?)?;
    }
    Ok(patch.with_output(result))
}

fn plan(graph: &Editor, linear: &LinearOp, chain: &Chain) -> Result<Affine, Miss> {
    chain::check_precision(graph, linear.dtype)?;
    let affine = chain.affine(graph, linear.input.in_tensor.clone(), Direction::Backward)?;
    if affine.shifts() {
        ensure(linear.uses_every_weight, "the shift would not affect every output equally, as with padding")?;
        ensure(affine::is_within(&affine.shift, MAX_SHIFT), "the shift is large, and the data may cancel it")?;
        let has_bias = chain::sole_consumer(graph, linear.node).is_some_and(|consumer| {
            let bias = Step::of(graph, consumer).and_then(|step| step.affine(graph, &linear.output.in_tensor));
            bias.is_ok_and(|bias| bias.shifts())
        });
        ensure(has_bias || chain.step_count() > 1, "there is no bias to merge the shift into")?;
    }
    if affine.scales() {
        weights::check_replaceable(graph, linear)?;
    }
    Ok(affine)
}
