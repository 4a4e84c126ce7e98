//! `int8` on oneDNN's convolution, the one quantized kernel of stock TensorFlow that is fast on every x86-64 CPU.
//!
//! Each row of a product's input, or each image, is scaled on its own as the model runs. So nothing is ever clipped, and
//! no result depends on the rest of the batch.

mod activations;
mod form;
mod lookup;
mod product;
mod weights;

use grapline_ir::{AttrValue, DType, Graph, NodeId, Op, Operation};

use self::{activations::InputRange, form::Kind, lookup::Table, weights::Filter};
use crate::{Layer, builder::Builder};

pub use self::activations::Activations;
pub(crate) use self::{activations::input_ranges, form::Form, product::SharedInputs};

pub(crate) enum Quantized {
    Product(Kind, Filter, InputRange),
    Lookup(Table),
}

pub(crate) fn quantize(layer: &Layer, input: InputRange) -> Quantized {
    let form = layer.form.as_ref().expect("a layer without a refusal has a form");
    match form.kind {
        Kind::Lookup { axis } => Quantized::Lookup(Table::of(&form.weights, axis)),
        _ => Quantized::Product(form.kind.clone(), Filter::of(&form.weights, &input), input),
    }
}

pub(crate) fn rewrite(graph: &mut Graph, root: NodeId, quantized: &Quantized, shared: &mut SharedInputs) {
    let builder = Builder { graph, root };
    match quantized {
        Quantized::Product(kind, filter, input) => product::rewrite(builder, kind, filter, input, shared),
        Quantized::Lookup(table) => table.rewrite(builder, &mut shared.tables),
    }
}

/// A convolution of `quint8` by `qint8`, plus a bias, in `qint32`.
pub(crate) fn kernel() -> Operation {
    use DType::*;
    Operation::new(Op::_FusedQuantizedConv2D)
        .with("Thost_inputs", vec![QU8, QI8, QI32, F32, F32, F32, F32])
        .with("Thost_outputs", vec![QI32, F32, F32])
        .with("Tsummand", QI32)
        .with("fused_ops", AttrValue::Strings(vec![Op::BiasAdd.name().into()].into()))
        .with("strides", vec![1i64; 4])
        .with("padding", "VALID")
}
