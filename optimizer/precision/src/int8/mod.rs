//! `int8` on oneDNN's convolution, the one quantized kernel of stock TensorFlow that is fast on every x86-64 CPU.
//!
//! Each row of a product's input, or each image, is scaled on its own as the model runs. So nothing is ever clipped, and
//! no result depends on the rest of the batch.

mod activations;
mod form;
mod lookup;
mod product;
mod weights;

use std::sync::Arc;

use grapline_ir::{AttrValue, DType, Graph, NodeId, Op, Operation};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::{
    activations::{InputRange, input_ranges},
    form::Kind,
    lookup::Table,
    product::Product,
    weights::Filter,
};
use crate::{Layer, builder::Builder};

pub use self::activations::Activations;
pub(crate) use self::form::Form;

#[derive(Clone)]
pub(crate) enum Quantized {
    Product(Arc<Filter>, InputRange),
    Lookup(Arc<Table>),
}

/// One for each layer. Those that use the same weights in the same way share them.
pub(crate) fn quantize(layers: &[Layer], seen: &[&Activations]) -> Vec<Quantized> {
    let (inputs, mut first_of) = (input_ranges(layers, seen), FxHashMap::default());
    let sources = Vec::from_iter(layers.iter().enumerate().map(|(at, layer)| {
        let first = *first_of.entry(layer.weights_key()).or_insert(at);
        let [own, other] = [layer, &layers[first]].map(form_of);
        let is_same = inputs[first] == inputs[at] && own.weights == other.weights && own.axis() == other.axis();
        if is_same { first } else { at }
    }));
    let own = |(at, layer): (usize, &Layer)| {
        let (form, input) = (form_of(layer), &inputs[at]);
        (sources[at] == at).then(|| match form.axis() {
            Some(axis) => Quantized::Lookup(Table::of(&form.weights, axis).into()),
            None => Quantized::Product(Filter::of(&form.weights, input).into(), input.clone()),
        })
    };
    let quantized: Vec<_> = layers.par_iter().enumerate().map(own).collect();
    sources.iter().filter_map(|&source| quantized[source].clone()).collect()
}

fn form_of(layer: &Layer) -> &Form {
    layer.form.as_ref().expect("a layer without a refusal has a form")
}

/// Each node is its layer's, or its product if that was fused.
pub(crate) fn rewrite<'a>(graph: &mut Graph, layers: impl Iterator<Item = (NodeId, &'a Layer, &'a Quantized)>) {
    let (mut groups, mut group_of, mut tables) = (Vec::new(), FxHashMap::default(), Default::default());
    for (root, layer, quantized) in layers {
        match quantized {
            Quantized::Lookup(table) => table.rewrite(Builder { graph, root }, &mut tables),
            Quantized::Product(filter, range) => {
                let (node, kind) = (&graph[root], &form_of(layer).kind);
                // Control inputs of the weights may put a product in a TF1 branch of its own.
                let joins = matches!(kind, Kind::Rows { .. }) && graph[node.inputs()[1].node].controls().len() == 0;
                let key = (layer.input, filter.levels.shape()[2], node.device().cloned(), (!joins).then_some(root));
                let at = *group_of.entry(key).or_insert_with(|| {
                    groups.push((Vec::new(), range));
                    groups.len() - 1
                });
                groups[at].0.push(Product { root, kind, filter });
            }
        }
    }
    let mut shared = product::Shared::default();
    groups.iter().for_each(|(products, range)| product::rewrite(graph, products, range, &mut shared));
}

/// A convolution of `quint8` by `qint8`, plus a bias, in `qint32`.
pub(crate) fn kernel() -> Operation {
    use DType::*;
    Operation::new(Op::_FusedQuantizedConv2D)
        .with("Thost_inputs", vec![QU8, QI8, QI32, F32, F32, F32, F32])
        .with("Thost_outputs", vec![QI32, F32, F32])
        .with("Tsummand", QI32)
        .with("fused_ops", AttrValue::Strings(vec![Op::BiasAdd.name().into()]))
        .with("strides", vec![1i64; 4])
        .with("padding", "VALID")
}
