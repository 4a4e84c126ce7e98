//! The values that a rule's two sides are run on.

use grapline_ir::{DType, Op, Tensor};
use grapline_rewrite::Numerics;
use grapline_rules::Instance;

use crate::run::numbers::{Random, cast, from_numbers, integer_range, is_inexact, storage_dtype};

/// The largest magnitude of an ordinary float.
pub(super) const ORDINARY: f64 = 4.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Ordinary,
    /// Zeros, infinities, NaN, and the ends of the dtype's range.
    Edges,
    /// Each value of the one input's dtype.
    Every,
}

impl Style {
    /// Fast math is not held to account for extreme floats.
    pub fn suits(self, instance: &Instance) -> bool {
        let has_floats = || instance.inputs.iter().any(|&(_, dtype, _)| is_inexact(dtype));
        match instance.numerics {
            Numerics::Exact => true,
            Numerics::Safe => !instance.has_extreme_constant || is_elementwise(instance),
            Numerics::Fast => {
                !instance.has_extreme_constant
                    && (self == Self::Ordinary || !has_floats() || self == Self::Edges && is_elementwise(instance))
            }
        }
    }
}

fn is_elementwise(instance: &Instance) -> bool {
    instance
        .before
        .graph
        .nodes()
        .all(|(_, node)| node.op().is_elementwise() || matches!(node.op(), Op::Const | Op::Placeholder))
}

/// The dtype of the one input of an elementwise pattern, and how many values it has, if they are few.
pub(super) fn small_domain(instance: &Instance) -> Option<(DType, usize)> {
    let &[(_, dtype, _)] = &instance.inputs[..] else { return None };
    let are_scalars = instance.before.graph.nodes().filter_map(|(_, node)| node.constant()).all(|it| it.count() == 1);
    let size = dtype.size().filter(|&size| size <= 2 && dtype != DType::Bool)?;
    (are_scalars && is_elementwise(instance) && Style::Every.suits(instance)).then_some((dtype, 1 << (8 * size)))
}

pub(super) fn draw(instance: &Instance, style: Style, random: &mut Random) -> Option<Vec<Tensor>> {
    // In a sum of huge terms, the order decides everything.
    let has_huge = instance.numerics == Numerics::Exact || is_elementwise(instance);
    let tensor = |(_, dtype, shape): &(_, DType, Vec<usize>)| {
        let count = shape.iter().product::<usize>() * (1 + usize::from(dtype.is_complex()));
        if style == Style::Every {
            return every_value(*dtype);
        } else if !is_inexact(*dtype) {
            let (low, high) = integer_range(*dtype);
            let (low, high, is_edge) = (low as i64, high as i64, style == Style::Edges);
            let edges = [low, low + 1, -1, 0, 1, high - 1, high];
            let mut next = || {
                if is_edge { edges[random.below(edges.len())] } else { random.below(17) as i64 - 8 }.clamp(low, high)
            };
            return cast(&Tensor::new(shape, (0..count).map(|_| next()).collect()), *dtype);
        }
        let (tiny, huge) = match storage_dtype(*dtype) {
            DType::F16 => (6.2e-5, 65504.0),
            DType::F64 => (f64::MIN_POSITIVE, f64::MAX),
            _ => (1.2e-38, 3.3e38),
        };
        let edges = [0.0, 0.0, 1.0, 0.5, 2.0, f64::INFINITY, f64::NAN, tiny, huge, huge / 3.0, 100.0];
        let edges = &edges[..if has_huge { edges.len() } else { 7 }];
        let mut next = || match style {
            Style::Edges if instance.numerics == Numerics::Fast => random.between(-2.5 * ORDINARY, 2.5 * ORDINARY),
            Style::Edges if random.below(4) > 0 => edges[random.below(edges.len())] * [1.0, -1.0][random.below(2)],
            _ => random.between(-ORDINARY, ORDINARY),
        };
        from_numbers(*dtype, shape, (0..count).map(|_| next()).collect())
    };
    instance.inputs.iter().map(tensor).collect()
}

fn every_value(dtype: DType) -> Option<Tensor> {
    // TensorFlow flushes denormals in some kernels only.
    let flushed = |bits: u16| if dtype == DType::BF16 && bits & 0x7f80 == 0 { bits & 0x8000 } else { bits };
    match dtype.size()? {
        1 => Tensor::from_words(dtype, &[1 << 8], Vec::from_iter(0..=u8::MAX)).ok(),
        _ => Tensor::from_words(dtype, &[1 << 16], Vec::from_iter((0..=u16::MAX).map(flushed))).ok(),
    }
}
