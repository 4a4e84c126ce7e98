use super::{
    affine::{self, Affine},
    chain::{self, Chain, Link, MAX_LINKS},
    channels::Towards,
    product::{Product, is_product},
    step::Step,
    weights,
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "fold-input",
    summary: "Folds a constant scale before a convolution or matrix product into its weights, and a small shift before an unpadded one into its bias. Half precision needs `fast`.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Where(is_product), propose),
};

/// A larger shift may be there to centre the data. Without it, the product would sum large terms that cancel.
const MAX_SHIFT: f64 = 16.0;

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let product = Product::of(graph, root)?;
    graph.constant(product.weights(graph))?;
    let (mut chain, mut source) = (Chain(Vec::new()), product.data(graph));
    while chain.0.len() < MAX_LINKS
        && graph.has_one_reader(source.node)
        && chain::check_device(graph, source.node, root).is_ok()
        && let Ok(link) = Link::of(graph, source.node)
    {
        source = link.input(graph);
        chain.0.insert(0, link);
    }

    // The longest end of the chain that can be folded.
    let mut outcome = Err(Miss("no scale or shift comes before it that only it reads"));
    while outcome.is_err() && !chain.0.is_empty() {
        if let Link::Step(first) = &chain.0[0] {
            outcome = plan(graph, &product, &chain).map(|affine| (first.input, affine));
        }
        if outcome.is_err() {
            chain.0.remove(0);
        }
    }
    let (source, affine) = outcome?;

    let mut patch = Patch::new();
    let data = chain.add_views(graph, &mut patch, source.into());
    let weights = match affine.scales() {
        true => patch.constant("weights", weights::scaled(graph, &product, &product.input, &affine.scale)?),
        false => product.weights(graph).into(),
    };
    let mut result = product.add_to(graph, &mut patch, data, weights);
    if affine.shifts() {
        result = product.add_bias(graph, &mut patch, result, weights::applied_to(graph, &product, &affine.shift)?)?;
    }
    Ok(patch.with_output(result))
}

fn plan(graph: &Editor, product: &Product, chain: &Chain) -> Result<Affine, Miss> {
    chain::check_precision(graph, product.dtype)?;
    let affine = chain.affine(graph, product.input.in_tensor.clone(), Towards::Input)?;
    if affine.shifts() {
        ensure(product.uses_every_weight, "the shift would not reach every output alike, as with padding")?;
        ensure(affine::is_within(&affine.shift, MAX_SHIFT), "the shift is large, and the data may cancel it")?;
        let has_bias = chain::sole_reader(graph, product.node).is_some_and(|reader| {
            let bias = Step::of(graph, reader).and_then(|step| step.affine(graph, &product.output.in_tensor));
            bias.is_ok_and(|bias| bias.shifts())
        });
        ensure(has_bias || chain.step_count() > 1, "the shift would only move, with no bias to join")?;
    }
    if affine.scales() {
        weights::check_replaceable(graph, product)?;
    }
    Ok(affine)
}
