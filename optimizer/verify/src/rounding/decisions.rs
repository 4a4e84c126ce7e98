//! Records the ops at which a change in the last bit of a float can change the result by any amount.

use grapline_execute::{NodeRef, Observer};
use grapline_ir::{Op, Operation, Tensor};
use grapline_rewrite::Numerics;
use rustc_hash::FxHashMap;

use super::MARGIN;
use crate::{
    distance::Distance,
    run::numbers::{has_number, is_inexact},
    tolerance::Tolerances,
};

/// Bounds the memory that a long loop takes.
const MAX_DECISIONS: usize = 1 << 16;
/// Each is compared with at most this many of the other model's.
const MAX_CANDIDATES: usize = 256;

/// In the order of execution.
#[derive(Default)]
pub(super) struct Decisions {
    pub all: Vec<Decision>,
    /// Some op had a NaN or an infinity among its outputs.
    pub has_non_finite: bool,
}

pub(super) struct Decision {
    pub at: NodeRef,
    op: Op,
    inputs: Vec<Tensor>,
    pub outputs: Vec<Tensor>,
}

pub(super) fn is_decision(operation: &Operation, inputs: &[Tensor]) -> bool {
    let is_discontinuous = match operation.op() {
        Op::Cast => operation.dtype("DstT").is_some_and(|dtype| !is_inexact(dtype)),
        Op::DivNoNan => false,
        Op::ArgMax | Op::ArgMin | Op::TopKV2 | Op::InTopK | Op::InTopKV2 | Op::MaxPoolWithArgmax => true,
        op => op.is_discontinuous() || op.name().contains("NonMaxSuppression"),
    };
    is_discontinuous && inputs.iter().any(|input| is_inexact(input.dtype()))
}

impl Observer for Decisions {
    fn after_kernel(&mut self, at: NodeRef, operation: &Operation, inputs: &[Tensor], outputs: &mut [Tensor]) {
        self.has_non_finite |= outputs.iter().any(|output| has_number(output, |number| !number.is_finite()));
        if is_decision(operation, inputs) && self.all.len() < MAX_DECISIONS {
            self.all.push(Decision { at, op: operation.op(), inputs: inputs.to_vec(), outputs: outputs.to_vec() });
        }
    }
}

impl Decisions {
    /// The pairs of an index here and a decision of `other` that may be the same one, with other inputs and results.
    pub fn changed_in<'a>(&self, other: &'a Self) -> Vec<(usize, &'a Decision)> {
        let mut by_kind = FxHashMap::<_, Vec<usize>>::default();
        self.all.iter().enumerate().for_each(|(at, decision)| by_kind.entry(decision.kind()).or_default().push(at));
        let (mut counts, mut changed) = (FxHashMap::<_, usize>::default(), Vec::new());
        for theirs in &other.all {
            let Some(ours) = by_kind.get(&theirs.kind()).filter(|_| changed.len() < MAX_DECISIONS) else { continue };
            // In a loop, the same decision has about the same place in both.
            let place = counts.entry(theirs.kind()).and_modify(|count| *count += 1).or_default();
            let near = ours.iter().skip(place.saturating_sub(MAX_CANDIDATES / 2)).take(MAX_CANDIDATES);
            if near.clone().all(|&at| self.all[at].inputs != theirs.inputs) {
                changed.extend(near.filter(|&&at| self.all[at].outputs != theirs.outputs).map(|&at| (at, theirs)));
            }
        }
        changed
    }
}

impl Decision {
    /// Whether the inputs of `other` differ by no more than their tolerance, or than `noisy` ones make likely.
    pub fn has_inputs_near(&self, other: &Self, noisy: Option<&[Tensor]>, tolerances: &Tolerances) -> bool {
        self.inputs.iter().zip(&other.inputs).enumerate().all(|(at, (ours, theirs))| {
            let distance = Distance::between(ours, theirs, Numerics::Safe);
            let noise = noisy.map_or(0.0, |noisy| Distance::between(ours, &noisy[at], Numerics::Safe).error);
            let allowed = (tolerances.of_element(ours.dtype()) * distance.local_scale).max(MARGIN * noise);
            ours == theirs || is_inexact(ours.dtype()) && distance.error.is_finite() && distance.error <= allowed
        })
    }

    /// Whether a result that is not a float has changed, or a float by more than its tolerance.
    pub fn is_flipped_in(&self, other: &Self, tolerances: &Tolerances) -> bool {
        self.outputs.iter().zip(&other.outputs).any(|(ours, theirs)| {
            let distance = Distance::between(ours, theirs, Numerics::Safe);
            ours != theirs
                && !(is_inexact(ours.dtype())
                    && distance.error <= tolerances.of_element(ours.dtype()) * distance.local_scale)
        })
    }

    fn kind(&self) -> (Op, &[usize]) {
        (self.op, self.inputs[0].shape())
    }
}
