//! Lazy scaling of large weights: it happens while the model is written, directly into the output buffer.

use std::sync::Arc;

use grapline_proto::LazyBytes;
use rayon::prelude::*;

use super::weights::{MIN_ROW, Unaligned};
use crate::prelude::*;

/// A smaller tensor costs less to scale than to keep track of.
const DEFERRED_FROM: usize = 16 << 10;
/// Enough work to be worth sending to another thread.
const CHUNK: usize = 64 << 10;

#[derive(Debug)]
struct Scaled {
    weights: Tensor,
    /// One for each `run` of weights, in a cycle.
    factors: Vec<f32>,
    run: usize,
}

/// Each `run` of weights times the next factor. `None` unless all the products are sure to lie well within `limits`,
/// or to be zero because an operand is.
pub(super) fn scaled(weights: &Tensor, factors: &[f64], run: usize, (least, most): (f32, f32)) -> Option<Constant> {
    if weights.dtype() != DType::F32 || weights.byte_size() < DEFERRED_FROM {
        return None;
    }
    let sizes = factors.iter().map(|factor| factor.abs() as f32).filter(|&size| size != 0.0);
    let (smallest, largest) = sizes.fold((1f32, 1f32), |(low, high), size| (low.min(size), high.max(size)));
    let [low, high] = [2.0 * least / smallest, most / largest / 2.0].map(|size| size.to_bits() as i32);
    // The bit patterns of magnitudes sort as the magnitudes do, with NaN last. Sign bits of differences avoid a branch.
    let is_ordinary = |chunk: &[Unaligned<i32>]| {
        let outside = |size: i32| (high - size) | ((size - low) & -size);
        chunk.iter().fold(0, |any, &Unaligned(bits)| any | outside(bits & i32::MAX)) >= 0
    };
    let all: &[Unaligned<i32>] = bytemuck::cast_slice(weights.bytes()?);
    if !if all.len() < 4 * CHUNK { is_ordinary(all) } else { all.par_chunks(CHUNK).all(is_ordinary) } {
        return None;
    }
    let length = if run == 1 { MIN_ROW.next_multiple_of(factors.len()) } else { factors.len() };
    let factors = factors.iter().map(|&factor| factor as f32).collect::<Vec<_>>().repeat(length / factors.len());
    Constant::deferred(DType::F32, weights.shape(), Arc::new(Scaled { weights: weights.clone(), factors, run }))
}

impl LazyBytes for Scaled {
    fn size(&self) -> usize {
        self.weights.byte_size()
    }

    fn fill(&self, offset: usize, part: &mut [u8]) {
        let bytes = &self.weights.bytes().expect("they are floats")[offset..][..part.len()];
        let weights: &[Unaligned<f32>] = bytemuck::cast_slice(bytes);
        let products: &mut [Unaligned<f32>] = bytemuck::cast_slice_mut(part);
        let mut done = 0;
        while done < weights.len() {
            let index = offset / size_of::<f32>() + done;
            let factors = &self.factors[index / self.run % self.factors.len()..];
            let pairs = products[done..].iter_mut().zip(&weights[done..]);
            if self.run == 1 {
                pairs.zip(factors).for_each(|((product, weight), factor)| *product = Unaligned(weight.0 * factor));
                done += factors.len();
            } else {
                let (rest, factor) = (self.run - index % self.run, factors[0]);
                pairs.take(rest).for_each(|(product, weight)| *product = Unaligned(weight.0 * factor));
                done += rest;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: (f32, f32) = (f32::MIN_POSITIVE, 1e9);

    fn weights(last: f32) -> Tensor {
        Tensor::vector((1..300_000).map(|index| (index % 1001 - 500) as f32 / 64.0).chain([last]).collect())
    }

    #[test]
    fn each_run_gets_the_next_factor_from_any_offset() {
        let (weights, factors) = (weights(1.0), [0.3, -7.0, 0.0]);
        for run in [1, 5, 300_000] {
            let elements = weights.elements::<f32>().unwrap();
            let products = elements.iter().enumerate().map(|(at, weight)| weight * factors[at / run % 3] as f32);
            let expected = Tensor::vector(products.collect());
            assert_eq!(scaled(&weights, &factors, run, LIMITS).unwrap().leading_values().unwrap(), expected);

            let recipe = Scaled { weights: weights.clone(), factors: factors.map(|it| it as f32).into(), run };
            let mut part = [0; 96];
            recipe.fill(16 * 7, &mut part);
            assert_eq!(part, expected.bytes().unwrap()[16 * 7..][..96]);
        }
    }

    #[test]
    fn a_weight_near_either_limit_is_not_deferred() {
        for last in [f32::NAN, f32::NEG_INFINITY, 2e8, -1e-37, 1e-45] {
            assert!(scaled(&weights(last), &[0.01, 10.0], 1, LIMITS).is_none(), "{last}");
        }
        for last in [-0.0, 1e7, -1e-30] {
            assert!(scaled(&weights(last), &[0.01, 10.0], 1, LIMITS).is_some(), "{last}");
        }
    }
}
