//! Rewrites layers to compute in fewer bits. Which of them may is for the caller to measure.

mod builder;
mod einsum;
mod half;
mod int8;
mod layer;
mod unfuse;

use std::fmt;

use grapline_ir::{DType, Graph, NodeId, Op, Operation, Program};

pub use self::{
    int8::Activations,
    layer::{Layer, Placement, find_layers},
};

/// What matrix products, convolutions and embedding tables are computed in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    Int8,
    Bfloat16,
    Float16,
}

impl Precision {
    /// The default bound on an output's error, as a fraction of its largest magnitude.
    pub fn default_max_error(self) -> f64 {
        match self {
            Self::Int8 => 0.08,
            Self::Bfloat16 => 0.04,
            Self::Float16 => 0.01,
        }
    }

    /// The op that a target must have.
    #[doc(hidden)]
    pub fn kernel(self) -> Operation {
        self.float_type().map_or_else(int8::kernel, |dtype| Operation::new(Op::MatMul).with("T", dtype))
    }

    fn float_type(self) -> Option<DType> {
        match self {
            Self::Int8 => None,
            Self::Bfloat16 => Some(DType::BF16),
            Self::Float16 => Some(DType::F16),
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Int8 => "int8",
            Self::Bfloat16 => "bfloat16",
            Self::Float16 => "float16",
        })
    }
}

/// A program's layers with their weights converted, so that any subset of them can be tried cheaply.
pub struct Conversion {
    precision: Precision,
    layers: Vec<Layer>,
    /// For `int8`, one for each layer.
    quantized: Vec<int8::Quantized>,
}

impl Conversion {
    /// None of the `layers` may have a reason to stay float. `seen` has what the input of each held.
    pub fn new(precision: Precision, layers: Vec<Layer>, seen: &[&Activations]) -> Self {
        let quantized = if precision == Precision::Int8 { int8::quantize(&layers, seen) } else { Vec::new() };
        Self { precision, layers, quantized }
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// Rewrites the chosen layers. `program` must have the node ids of the one in which they were found.
    pub fn apply(&self, program: &mut Program, is_chosen: &[bool]) {
        let mut by_graph = std::collections::BTreeMap::<_, Vec<_>>::new();
        for at in (0..self.layers.len()).filter(|&at| is_chosen[at]) {
            by_graph.entry(self.layers[at].function).or_default().push(at);
        }
        for (function, chosen) in by_graph {
            match function {
                Some(function) => _ = program.with_body(function, |body, _| self.rewrite(&mut body.graph, &chosen)),
                None => self.rewrite(&mut program.graph, &chosen),
            }
        }
    }

    fn rewrite(&self, graph: &mut Graph, chosen: &[usize]) {
        let nodes = Vec::from_iter(chosen.iter().map(|&at| unfuse::product_of(graph, self.layers[at].node)));
        match self.precision.float_type() {
            Some(dtype) => {
                let product = |(&at, node): (&usize, NodeId)| {
                    einsum::to_matmul(graph, node, &self.layers[at].weight_shape).unwrap_or(node)
                };
                let nodes = Vec::from_iter(chosen.iter().zip(nodes).map(product));
                half::rewrite(graph, &nodes, dtype);
            }
            None => {
                let layers = chosen.iter().zip(nodes).map(|(&at, node)| (node, &self.layers[at], &self.quantized[at]));
                int8::rewrite(graph, layers);
            }
        }
    }
}
