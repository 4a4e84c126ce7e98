//! The loops over a product's weights. Each reads them once, straight from the model's possibly unaligned bytes.

use std::ops::Range;

use grapline_optimizer::ir::Element;
use half::{bf16, f16};
use num_traits::Float;

use super::{
    affine::{MAX_FACTOR, spelled_out},
    product::{Product, Side},
};
use crate::prelude::*;

/// Shared weights are copied up to this size, if the model's budget allows. Larger copies would never be granted.
const MAX_COPIED_BYTES: usize = 32 << 10;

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

/// What can be told of [`scaled`] without reading the weights.
pub(super) fn check_replaceable(graph: &Editor, product: &Product) -> Result<(), Miss> {
    let weights = product.weights(graph);
    let size = graph.constant(weights).or_miss("the weights are not a constant")?.stored_size();
    ensure(graph.has_one_reader(weights.node) || size <= MAX_COPIED_BYTES, "a copy of the shared weights is too large")
}

/// The weights, times a number for each channel of one side or one for all.
pub(super) fn scaled(graph: &Editor, product: &Product, side: &Side, scale: &[f64]) -> Result<Tensor, Miss> {
    let weights = spelled_out_weights(graph, product.weights(graph))?;
    let run = if scale.len() == 1 { weights.count() } else { stride(&weights, &side.in_weights) };
    let (scaled, faults) = for_float_type!(weights, scale_runs(&weights, scale, run))?;
    ensure(!faults.is_huge, "a weight is or would be huge, or not finite")?;
    let may_vanish = graph.context().numerics() == Numerics::Fast;
    ensure(!faults.vanishes || may_vanish, "a weight would underflow, and turn an infinity into NaN")?;
    Ok(scaled)
}

/// What each output channel gives for data that holds `shift` in each input channel.
pub(super) fn applied_to(graph: &Editor, product: &Product, shift: &[f64]) -> Result<Vec<f64>, Miss> {
    let weights = spelled_out_weights(graph, product.weights(graph))?;
    let mut sums = vec![0.0; product.output_sizes(graph)?.iter().product()];
    let run = if shift.len() == 1 { weights.count() } else { stride(&weights, &product.input.in_weights) };
    for_float_type!(
        weights,
        sum_runs(&weights, (shift, run), (&mut sums, stride(&weights, &product.output.in_weights)))
    )?;
    Ok(sums)
}

/// Whether the value is a constant with no NaN or infinity.
pub(super) fn are_finite(graph: &Editor, weights: Value) -> bool {
    fn all_finite<T: Element + Float>(weights: &Tensor) -> bool {
        elements::<T>(bytes(weights)).fold(true, |all, weight| all & (weight.abs() < T::infinity()))
    }
    let stored = graph.constant(weights).ok().and_then(|constant| constant.leading_values().ok());
    stored.is_some_and(|stored| for_float_type!(stored, all_finite(&stored)) == Ok(true))
}

fn spelled_out_weights(graph: &Editor, weights: Value) -> Result<Tensor, Miss> {
    let weights = graph.constant(weights)?.to_tensor(MAX_COPIED_BYTES).ok();
    weights.filter(|weights| weights.count() > 0).or_miss("the weights are damaged, empty or too large to spell out")
}

/// How many weights in a row belong to one of the channels on these axes.
fn stride(weights: &Tensor, axes: &Range<usize>) -> usize {
    weights.shape()[axes.end..].iter().product()
}

fn bytes(weights: &Tensor) -> &[u8] {
    weights.bytes().map_or(&[], |bytes| bytes)
}

fn elements<T: Element>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

#[derive(Default)]
struct Faults {
    is_huge: bool,
    vanishes: bool,
}

/// Multiplies each `run` of weights by the next factor, in a cycle.
fn scale_runs<T: Element + Float>(weights: &Tensor, factors: &[f64], run: usize) -> (Tensor, Faults) {
    /// Short cycles are repeated up to this length, to fill the CPU's vectors.
    const MIN_ROW: usize = 256;
    let narrow = |factor: f64| T::from(factor).unwrap_or_else(T::nan);
    let vanishes = factors.iter().any(|&factor| factor != 0.0 && !narrow(factor).is_normal());
    let (mut scaled, mut faults) = (Vec::with_capacity(weights.count()), Faults { vanishes, ..Faults::default() });
    if run == 1 {
        let row = spelled_out(factors, MIN_ROW.next_multiple_of(factors.len()));
        let row: Vec<T> = row.into_iter().map(narrow).collect();
        for bytes in bytes(weights).chunks(row.len() * size_of::<T>()) {
            append_products(&mut scaled, elements(bytes).zip(row.iter().copied()), &mut faults);
        }
    } else {
        for (bytes, &factor) in bytes(weights).chunks(run * size_of::<T>()).zip(factors.iter().cycle()) {
            let factor = narrow(factor);
            append_products(&mut scaled, elements(bytes).map(|weight| (weight, factor)), &mut faults);
        }
    }
    (Tensor::new(weights.shape(), scaled), faults)
}

/// It has no branch, so that it is vectorized.
fn append_products<T: Float>(products: &mut Vec<T>, pairs: impl Iterator<Item = (T, T)>, faults: &mut Faults) {
    let (least, most) = (T::min_positive_value(), T::from(MAX_FACTOR).unwrap_or_else(T::infinity).min(T::max_value()));
    let (mut in_range, mut vanishes) = (true, false);
    products.extend(pairs.map(|(weight, factor)| {
        let product = weight * factor;
        in_range &= (weight.abs() <= most) & (product.abs() <= most);
        vanishes |= (product.abs() < least) & (weight.abs() >= least) & (factor != T::zero());
        product
    }));
    faults.is_huge |= !in_range;
    faults.vanishes |= vanishes;
}

/// Adds each weight times its factor to its sum. Both lists come with the run of weights that share an entry.
fn sum_runs<T: Element + Into<f64>>(weights: &Tensor, factors: (&[f64], usize), sums: (&mut [f64], usize)) {
    let ((factors, factor_run), (sums, sum_run)) = (factors, sums);
    if sum_run == 1 && factor_run.is_multiple_of(sums.len()) {
        for (index, row) in bytes(weights).chunks(sums.len() * size_of::<T>()).enumerate() {
            let factor = factors[index * sums.len() / factor_run % factors.len()];
            sums.iter_mut().zip(elements::<T>(row)).for_each(|(sum, weight)| *sum += weight.into() * factor);
        }
    } else {
        for (index, weight) in elements::<T>(bytes(weights)).enumerate() {
            sums[index / sum_run % sums.len()] += weight.into() * factors[index / factor_run % factors.len()];
        }
    }
}
