//! How far apart two tensors may be.

use grapline_ir::{DType, Graph, Node, Op, Program, Value};
use grapline_rewrite::Numerics;

use crate::{
    VerifyOptions,
    distance::Distance,
    run::{
        Entry,
        numbers::{is_inexact, storage_dtype},
    },
};

/// `relative` is a fraction of a tensor's largest magnitude.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    pub fn allows(&self, distance: &Distance) -> bool {
        distance.error.is_finite() && distance.error <= self.absolute + self.relative * distance.scale
    }
}

/// The tolerance of each tensor of a graph. By default it is that of the least precise float dtype upstream.
pub(super) struct Tolerances<'a> {
    options: &'a VerifyOptions,
    by_node: Vec<f64>,
}

impl<'a> Tolerances<'a> {
    pub fn of(program: &Program, options: &'a VerifyOptions) -> Self {
        let in_functions = program.graphs().skip(1).flat_map(own_tolerances).fold(0.0, f64::max);
        let mut by_node = own_tolerances(&program.graph);
        for id in program.graph.topological_order() {
            let node = &program.graph[id];
            let own =
                if node.op().is_call() || program.function(node.op_name()).is_some() { in_functions } else { 0.0 };
            let inherited = node.inputs().iter().map(|input| by_node[input.node.index()]);
            by_node[id.index()] = inherited.fold(own.max(by_node[id.index()]), f64::max);
        }
        Self { options, by_node }
    }

    pub fn is_default(&self) -> bool {
        self.options.relative_tolerance.is_none() && self.options.absolute_tolerance.is_none()
    }

    pub fn of_output(&self, value: Value, dtype: DType) -> Tolerance {
        if self.options.is_lossy && self.is_default() {
            return Tolerance { relative: 0.0, absolute: f64::INFINITY };
        } else if !is_inexact(dtype) {
            return Tolerance::default();
        }
        let safe = self.by_node.get(value.node.index()).map_or(0.0, |&it| it).max(safe_tolerance(dtype));
        Tolerance { relative: self.relative(safe), absolute: self.options.absolute_tolerance.unwrap_or(0.0) }
    }

    /// That of the entry's least precise output. Even `exact` rewrites change the order in which gradients are added.
    pub fn of_gradient(&self, entry: &Entry, dtype: DType) -> Tolerance {
        let outputs = entry.outputs.iter().filter_map(|output| self.by_node.get(output.value.node.index()));
        let safe = outputs.copied().fold(safe_tolerance(dtype), f64::max);
        Tolerance { relative: self.relative(safe).max(safe), absolute: self.options.absolute_tolerance.unwrap_or(0.0) }
    }

    /// For an element, relative to its own magnitude. Less precise ops upstream do not count, since their effect on
    /// each element is measured.
    pub fn of_element(&self, dtype: DType) -> f64 {
        self.relative(safe_tolerance(dtype))
    }

    /// How many times looser than at `safe` the tolerance of an output is, and at least 1.
    pub fn looseness(&self, value: Value, dtype: DType) -> f64 {
        let safe = self.by_node.get(value.node.index()).map_or(0.0, |&it| it).max(safe_tolerance(dtype));
        (self.relative(safe) / safe).max(1.0)
    }

    fn relative(&self, safe: f64) -> f64 {
        self.options.relative_tolerance.unwrap_or(match self.options.numerics {
            Numerics::Exact => 0.0,
            Numerics::Safe => safe,
            Numerics::Fast => (10.0 * safe).min(0.1),
        })
    }

    /// For the few ops between two common tensors, which accumulate far less rounding error.
    pub fn of_step(&self, value: Value, dtype: DType) -> Tolerance {
        let whole = self.of_output(value, dtype);
        let divisor = if self.options.relative_tolerance.is_some() { 1.0 } else { 10.0 };
        Tolerance { relative: whole.relative / divisor, ..whole }
    }
}

pub(super) fn safe_tolerance(dtype: DType) -> f64 {
    match storage_dtype(dtype) {
        DType::F64 => 1e-9,
        DType::F32 => 1e-4,
        DType::F16 => 1e-2,
        DType::BF16 => 5e-2,
        _ => 0.0,
    }
}

/// For each node, the tolerance of its own outputs. A weight that is only stored in low precision adds no rounding.
fn own_tolerances(graph: &Graph) -> Vec<f64> {
    let is_stored = |node: &Node| node.inputs().is_empty() || matches!(node.op(), Op::Identity | Op::ReadVariableOp);
    let mut by_node = vec![0.0; graph.id_bound()];
    for (id, node) in graph.nodes().filter(|(_, node)| !is_stored(node)) {
        let dtypes = (0..node.output_count().unwrap_or(0)).filter_map(|port| node.output_type(port));
        by_node[id.index()] = dtypes.map(safe_tolerance).fold(0.0, f64::max);
    }
    by_node
}
