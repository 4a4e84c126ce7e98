//! The loops over a linear op's weights. Each reads them once, straight from the model's possibly unaligned bytes.

use bytemuck::{Pod, Zeroable};
use grapline_ir::Element;
use half::{bf16, f16};
use num_traits::Float;

use super::{
    affine::{MAX_FACTOR, per_channel},
    channels::Axes,
    deferred,
    linear_op::{ChannelAxes, LinearOp},
};
use crate::prelude::*;

/// Shared weights are copied up to this size, if the model's budget allows. Larger copies would never be granted.
const MAX_COPIED_BYTES: usize = 32 << 10;
/// Short cycles of factors are repeated up to this length, to fill the CPU's vectors.
pub(super) const MIN_ROW: usize = 256;

macro_rules! for_float_type {
    ($tensor:expr, $function:ident($($argument:expr),*)) => {
        match $tensor.dtype() {
            DType::F32 => Ok($function::<f32>($($argument),*)),
            DType::F64 => Ok($function::<f64>($($argument),*)),
            DType::F16 => Ok($function::<f16>($($argument),*)),
            DType::BF16 => Ok($function::<bf16>($($argument),*)),
            _ => Err(Miss("the weights are not real floats")),
        }
    };
}

/// The checks for [`scaled`] that do not read the weights.
pub(super) fn check_replaceable(graph: &Editor, linear: &LinearOp) -> Result<(), Miss> {
    let weights = linear.weights(graph);
    let size = graph.constant(weights).or_miss("the weights are not a constant")?.stored_size();
    ensure(graph.has_one_consumer(weights.node) || size <= MAX_COPIED_BYTES, "the shared weights are too large to copy")
}

/// The weights times `scale`, which has one number for each input or output channel, or one for all.
pub(super) fn scaled(graph: &Editor, linear: &LinearOp, side: &ChannelAxes, scale: &[f64]) -> Result<Constant, Miss> {
    let weights = materialized_weights(graph, linear.weights(graph))?;
    let run = if scale.len() == 1 { weights.count() } else { stride(&weights, &side.in_weights) };
    for_float_type!(weights, scale_runs(&weights, scale, run, graph.context().numerics()))?
}

/// The value of each output channel for data that holds `shift` in each input channel.
pub(super) fn applied_to(graph: &Editor, linear: &LinearOp, shift: &[f64]) -> Result<Vec<f64>, Miss> {
    let weights = materialized_weights(graph, linear.weights(graph))?;
    let mut sums = vec![0.0; linear.output_sizes(graph)?.iter().product()];
    let run = if shift.len() == 1 { weights.count() } else { stride(&weights, &linear.input.in_weights) };
    for_float_type!(
        weights,
        sum_runs(&weights, (shift, run), (&mut sums, stride(&weights, &linear.output.in_weights)))
    )?;
    Ok(sums)
}

/// Whether the value is a constant with no NaN or infinity.
pub(super) fn are_finite(graph: &Editor, weights: Value) -> bool {
    fn all_finite<T: Element + Float>(weights: &Tensor) -> bool {
        elements::<T>(weights).iter().fold(true, |all, &Unaligned(weight)| all & (weight.abs() < T::infinity()))
    }
    let stored = graph.constant(weights).ok().and_then(|constant| constant.leading_values().ok());
    stored.is_some_and(|stored| for_float_type!(stored, all_finite(&stored)) == Ok(true))
}

fn materialized_weights(graph: &Editor, weights: Value) -> Result<Tensor, Miss> {
    let weights = graph.constant(weights)?.to_tensor(MAX_COPIED_BYTES).ok();
    weights.filter(|weights| weights.count() > 0).or_miss("the weights are damaged, empty or too large to materialize")
}

/// How many weights in a row belong to one of the channels on these axes.
fn stride(weights: &Tensor, axes: &Axes) -> usize {
    weights.shape()[axes.end..].iter().product()
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Unaligned<T>(pub T);

fn elements<T: Element>(weights: &Tensor) -> &[Unaligned<T>] {
    weights.bytes().map_or(&[], |bytes| bytemuck::cast_slice(bytes))
}

/// Multiplies each `run` of weights by the next factor, in a cycle.
///
/// A weight that underflowed to zero would turn an infinity in the data into NaN, so it stays at the least normal
/// number. Trained models have such weights in their dead channels.
fn scale_runs<T: Element + Float>(
    weights: &Tensor,
    factors: &[f64],
    run: usize,
    numerics: Numerics,
) -> Result<Constant, Miss> {
    let narrow = |number: f64| T::from(number).unwrap_or_else(T::infinity);
    let least = if numerics == Numerics::Fast { T::zero() } else { T::min_positive_value() };
    let limits = (least, narrow(MAX_FACTOR).min(T::max_value()));
    let is_representable = |&factor: &f64| factor == 0.0 || least.is_zero() || narrow(factor) != T::zero();
    ensure(factors.iter().all(is_representable), "a scale would underflow")?;
    let in_f32 = limits.0.to_f32().zip(limits.1.to_f32());
    if let Some(scaled) = in_f32.and_then(|limits| deferred::scaled(weights, factors, run, limits)) {
        return Ok(scaled);
    }

    let (mut scaled, mut findings) = (vec![T::zero(); weights.count()], Findings::default());
    if run == 1 {
        let row = per_channel(factors, MIN_ROW.next_multiple_of(factors.len()));
        let row: Vec<T> = row.into_iter().map(narrow).collect();
        for (scaled, weights) in scaled.chunks_mut(row.len()).zip(elements(weights).chunks(row.len())) {
            findings.multiply(scaled, weights, row.iter().copied(), limits);
        }
    } else {
        let runs = scaled.chunks_mut(run).zip(elements(weights).chunks(run));
        for ((scaled, weights), factor) in runs.zip(factors.iter().map(|&factor| narrow(factor)).cycle()) {
            findings.multiply(scaled, weights, (0..run).map(|_| factor), limits);
        }
    }
    ensure(!findings.has_huge, "a weight is or would be huge, or not finite")?;
    let is_far_from_underflow = |weight: &T| weight.abs() >= narrow(MAX_FACTOR.recip());
    ensure(!findings.has_raised || scaled.iter().any(is_far_from_underflow), "all weights would nearly underflow")?;
    Ok(Tensor::new(weights.shape(), scaled).into())
}

#[derive(Default)]
struct Findings {
    has_huge: bool,
    has_raised: bool,
}

impl Findings {
    /// The first loop has no branch, so that it is vectorized. The second hardly ever runs.
    #[inline]
    fn multiply<T: Float>(
        &mut self,
        products: &mut [T],
        weights: &[Unaligned<T>],
        factors: impl Iterator<Item = T> + Clone,
        (least, most): (T, T),
    ) {
        let underflows =
            |weight: T, factor: T| ((weight * factor).abs() < least) & (weight != T::zero()) & (factor != T::zero());
        let (mut in_range, mut any_underflows) = (true, false);
        for ((product, &Unaligned(weight)), factor) in products.iter_mut().zip(weights).zip(factors.clone()) {
            *product = weight * factor;
            in_range &= (weight.abs() <= most) & (product.abs() <= most);
            any_underflows |= underflows(weight, factor);
        }
        self.has_huge |= !in_range;
        self.has_raised |= any_underflows;
        if any_underflows {
            for ((product, &Unaligned(weight)), factor) in products.iter_mut().zip(weights).zip(factors) {
                if underflows(weight, factor) {
                    *product = least.copysign(*product);
                }
            }
        }
    }
}

/// Adds each weight times its factor to its sum. Both lists come with the run of weights that share an entry.
fn sum_runs<T: Element + Into<f64>>(weights: &Tensor, factors: (&[f64], usize), sums: (&mut [f64], usize)) {
    let ((factors, factor_run), (sums, sum_run)) = (factors, sums);
    if sum_run == 1 && factor_run.is_multiple_of(sums.len()) {
        for (index, row) in elements::<T>(weights).chunks(sums.len()).enumerate() {
            let factor = factors[index * sums.len() / factor_run % factors.len()];
            sums.iter_mut().zip(row).for_each(|(sum, &Unaligned(weight))| *sum += weight.into() * factor);
        }
    } else {
        for (index, &Unaligned(weight)) in elements::<T>(weights).iter().enumerate() {
            sums[index / sum_run % sums.len()] += weight.into() * factors[index / factor_run % factors.len()];
        }
    }
}
