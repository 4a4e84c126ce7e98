//! How far apart two tensors are, and how far they may be.

use grapline_ir::{DType, Graph, Node, Op, Program, Tensor, Value};
use grapline_rewrite::Numerics;

use crate::{
    VerifyOptions,
    run::numbers::{is_inexact, storage_dtype, to_numbers},
};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Distance {
    /// The largest absolute difference. Infinite if dtypes, shapes, strings, NaNs or infinities do not match.
    pub error: f64,
    /// The index of the element with that difference.
    pub at: usize,
    /// The largest finite magnitude in the first tensor.
    pub scale: f64,
    /// The same among the elements that differ, so that a mask of -1e9 does not hide them.
    pub local_scale: f64,
}

impl Distance {
    pub fn between(a: &Tensor, b: &Tensor, numerics: Numerics) -> Self {
        let unlike = |at| Self { error: f64::INFINITY, at, ..Self::default() };
        if (a.dtype(), a.shape()) != (b.dtype(), b.shape()) {
            return unlike(0);
        } else if a == b {
            return Self::default();
        } else if let Some((a, b)) = a.strings().zip(b.strings()) {
            return unlike(a.iter().zip(b).position(|(a, b)| a != b).unwrap_or(0));
        } else if let Some((a, b)) = a.elements::<f32>().zip(b.elements::<f32>()) {
            return Self::of_floats(&a, &b, f32::MIN_POSITIVE.into(), numerics);
        }
        let Some((x, y)) = to_numbers(a).zip(to_numbers(b)) else { return unlike(0) };
        let least = if storage_dtype(a.dtype()) == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        let mut distance = Self::of_floats(&x, &y, least, numerics);
        distance.at /= x.len() / a.count();
        // Large integers may differ by less than a float can tell.
        if a.dtype().is_integer() { Self { error: distance.error.max(1.0), ..distance } } else { distance }
    }

    /// A difference below `least` is denormal, and is ignored since some kernels flush those to zero.
    fn of_floats<T: Copy + Into<f64>>(a: &[T], b: &[T], least: f64, numerics: Numerics) -> Self {
        let mut distance = Self::default();
        for (at, (&a, &b)) in a.iter().zip(b).enumerate() {
            let (a, b): (f64, f64) = (a.into(), b.into());
            let error = match a.is_finite() {
                true if b.is_finite() => (a - b).abs(),
                false if a == b || a.is_nan() && b.is_nan() || numerics == Numerics::Fast => continue,
                _ => f64::INFINITY,
            };
            if a.is_finite() && a.abs() > distance.scale {
                distance.scale = a.abs();
            }
            if error >= least {
                distance.local_scale = distance.local_scale.max(a.abs().max(b.abs()));
                if error > distance.error {
                    (distance.error, distance.at) = (error, at);
                }
            }
        }
        distance
    }

    pub fn relative(&self) -> f64 {
        if self.error == 0.0 { 0.0 } else { self.error / self.scale }
    }

    /// The error relative to the elements that differ, from 0 to 1.
    pub fn strength(&self) -> f64 {
        if self.error == 0.0 { 0.0 } else { (self.error / self.local_scale).min(1.0) }
    }
}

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
        let default = match self.options.numerics {
            Numerics::Exact => 0.0,
            Numerics::Safe => safe,
            Numerics::Fast => (10.0 * safe).min(0.1),
        };
        let VerifyOptions { relative_tolerance, absolute_tolerance, .. } = self.options;
        Tolerance { relative: relative_tolerance.unwrap_or(default), absolute: absolute_tolerance.unwrap_or(0.0) }
    }

    /// For the few ops between two common tensors, which accumulate far less rounding error.
    pub fn of_step(&self, value: Value, dtype: DType) -> Tolerance {
        let whole = self.of_output(value, dtype);
        let divisor = if self.options.relative_tolerance.is_some() { 1.0 } else { 10.0 };
        Tolerance { relative: whole.relative / divisor, ..whole }
    }
}

fn safe_tolerance(dtype: DType) -> f64 {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn error(a: &[f32], b: &[f32]) -> f64 {
        Distance::between(&Tensor::vector(a.to_vec()), &Tensor::vector(b.to_vec()), Numerics::Safe).error
    }

    #[test]
    fn nans_and_infinities_must_stand_in_the_same_places() {
        assert_eq!(error(&[f32::NAN, f32::INFINITY, 0.0, 1.0], &[-f32::NAN, f32::INFINITY, -0.0, 1.5]), 0.5);
        for (a, b) in [(f32::NAN, 1.0), (1.0, f32::NAN), (f32::INFINITY, f32::NEG_INFINITY), (f32::MAX, f32::INFINITY)]
        {
            assert_eq!(error(&[a], &[b]), f64::INFINITY);
        }
    }

    #[test]
    fn integers_differ_even_where_floats_cannot_tell() {
        let distance = Distance::between(&Tensor::scalar(i64::MAX), &Tensor::scalar(i64::MAX - 1), Numerics::Fast);
        assert!(!Tolerance::default().allows(&distance));
    }
}
