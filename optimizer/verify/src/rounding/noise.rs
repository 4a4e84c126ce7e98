//! Perturbs the inputs of every op that rounds, as Monte Carlo arithmetic does.

use grapline_execute::{NodeRef, Observer};
use grapline_ir::{DType, Op, Operation, Tensor};

use super::decisions::{Decision, Decisions, is_decision};
use crate::run::numbers::{Random, epsilon, from_numbers, is_inexact, to_numbers};

/// Noise in the other operand of a product has the same effect, and costs less than a copy of a larger weight.
const MAX_WEIGHT_ELEMENTS: usize = 1 << 14;

pub(super) struct Noise<'a> {
    /// As a fraction of each element.
    amplitude: fn(DType) -> f64,
    random: Random,
    /// The results that the next decisions must have.
    decisions: &'a [Decision],
    /// The inputs that the earlier ones had in this run.
    pub decision_inputs: Vec<Vec<Tensor>>,
}

impl<'a> Noise<'a> {
    pub fn new(amplitude: fn(DType) -> f64, random: Random, decisions: Option<&'a Decisions>) -> Self {
        Self { amplitude, random, decisions: decisions.map_or(&[], |it| &it.all), decision_inputs: Vec::new() }
    }
}

impl Observer for Noise<'_> {
    fn before_kernel(&mut self, operation: &Operation, inputs: &mut [Tensor]) {
        let op = operation.op();
        let is_exact = op.moves_data() || op.reads_only_shape() || op.is_idempotent() || op.picks_either_zero();
        if is_exact || op.name().starts_with("Quantized") || is_decision(operation, inputs) {
            return;
        }
        let is_product = op.is_matmul()
            || op.is_convolution()
            || matches!(op, Op::Einsum | Op::Conv | Op::_FusedMatMul | Op::_FusedConv2D);
        // A batch norm rounds between its steps, even if its mean is a whole number.
        let keeps_whole = !is_product && !op.is_batch_norm();
        for (index, input) in inputs.iter_mut().enumerate().filter(|(_, input)| is_inexact(input.dtype())) {
            if !is_product || index == 0 || input.count() <= MAX_WEIGHT_ELEMENTS {
                // A `Cast` rounds as the less precise of its dtypes does.
                let dtypes = [Some(input.dtype()), operation.dtype("DstT")];
                let amplitude = dtypes.into_iter().flatten().map(self.amplitude).fold(0.0, f64::max);
                *input = perturbed(input, amplitude, keeps_whole, &mut self.random);
            }
        }
    }

    fn after_kernel(&mut self, at: NodeRef, operation: &Operation, inputs: &[Tensor], outputs: &mut [Tensor]) {
        if let [next, rest @ ..] = self.decisions
            && is_decision(operation, inputs)
        {
            self.decisions = if next.at == at { rest } else { &[] };
            if next.at == at {
                outputs.clone_from_slice(&next.outputs);
                self.decision_inputs.push(inputs.to_vec());
            }
        }
    }
}

/// Moves each element up or down by about `amplitude` of itself. Small whole numbers may be sizes, indices or masks,
/// and so can be kept.
pub(crate) fn perturbed(tensor: &Tensor, amplitude: f64, keeps_whole: bool, random: &mut Random) -> Tensor {
    let largest_kept = if keeps_whole { (0.125 / epsilon(tensor.dtype())).min(f64::from(1 << 20)) } else { 0.0 };
    let mut perturb = |number: f64| {
        let bits = random.next() as i32;
        let share = f64::from(bits) / f64::from(i32::MAX) + 0.5f64.copysign(bits.into());
        let is_kept = number.abs() <= largest_kept && f64::from(number as i32) == number;
        if is_kept { number } else { number * (1.0 + amplitude * share) }
    };
    if let Some(floats) = tensor.elements::<f32>() {
        return Tensor::new(tensor.shape(), floats.iter().map(|&it| perturb(it.into()) as f32).collect());
    }
    let numbers = to_numbers(tensor).filter(|_| is_inexact(tensor.dtype()));
    let numbers = numbers.map(|numbers| numbers.into_iter().map(perturb).collect());
    numbers.and_then(|numbers| from_numbers(tensor.dtype(), tensor.shape(), numbers)).unwrap_or_else(|| tensor.clone())
}
