//! Records the ops at which a change in the last bit of a float can change the result by any amount.

use grapline_execute::{NodeRef, Observer};
use grapline_ir::{Op, Operation, Tensor};
use grapline_rewrite::Numerics;
use rustc_hash::FxHashMap;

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
    pub fn are_flipped_in(&self, other: &Self, tolerances: &Tolerances) -> bool {
        let are_close =
            |ours: &[Tensor], theirs: &[Tensor]| ours.iter().zip(theirs).all(|(a, b)| is_close(a, b, tolerances));
        let mut by_kind = FxHashMap::<_, Vec<&Decision>>::default();
        self.all.iter().for_each(|decision| by_kind.entry(decision.kind()).or_default().push(decision));
        let mut counts = FxHashMap::<_, usize>::default();
        other.all.iter().any(|theirs| {
            let Some(ours) = by_kind.get(&theirs.kind()) else { return false };
            // In a loop, the same decision has about the same place in both.
            let place = counts.entry(theirs.kind()).and_modify(|count| *count += 1).or_default();
            let near = ours.iter().skip(place.saturating_sub(MAX_CANDIDATES / 2)).take(MAX_CANDIDATES);
            near.clone().all(|ours| ours.inputs != theirs.inputs)
                && near
                    .into_iter()
                    .any(|ours| are_close(&ours.inputs, &theirs.inputs) && !are_close(&ours.outputs, &theirs.outputs))
        })
    }
}

impl Decision {
    fn kind(&self) -> (Op, &[usize]) {
        (self.op, self.inputs[0].shape())
    }
}

fn is_close(a: &Tensor, b: &Tensor, tolerances: &Tolerances) -> bool {
    let distance = Distance::between(a, b, Numerics::Safe);
    a == b || is_inexact(a.dtype()) && distance.error <= tolerances.of_element(a.dtype()) * distance.local_scale
}
