//! Searches for input shapes and values on which a model runs, building on the attempt that got furthest.

use std::collections::VecDeque;

use grapline_ir::DType;
use rustc_hash::FxHashSet;

use super::{
    slot::{Need, Slot},
    values::{Choice, ValueRange},
};
use crate::run::numbers::Random;

/// A choice for each slot.
pub(super) type Plan = Vec<Choice>;

const MAX_TRIES: usize = 400;
/// For one input, unless its declared shape has more.
const MAX_ELEMENTS: usize = 1 << 20;
/// Pairs of a batch size and a size for every other unknown axis.
const UNIFORM_SIZES: [(usize, usize); 8] = [(1, 8), (2, 32), (1, 64), (1, 1), (2, 2), (3, 3), (1, 224), (4, 4)];
const COMMON_SIZES: [usize; 10] = [1, 2, 3, 4, 16, 32, 100, 128, 299, 16_000];
const RANGES: [ValueRange; 6] =
    [ValueRange::Ones, ValueRange::Zeros, ValueRange::Bits, ValueRange::Unit, ValueRange::Signed, ValueRange::Wide];

/// What a failed attempt tells the search.
#[derive(Default)]
pub(super) struct FailedAttempt {
    /// How far into the graph it got.
    pub progress: Vec<usize>,
    /// It only gave NaN or empty outputs.
    pub has_run: bool,
    /// The error message, without its numbers.
    pub error_text: String,
    /// For each slot, whether it may be to blame.
    pub suspects: Vec<bool>,
    /// The sizes that appear in the error or around the failing op.
    pub sizes: Vec<usize>,
}

/// The shape with `batch` for an unknown first axis, and `size` for each other unknown one.
pub(super) fn shape_of(slot: &Slot, rank: usize, batch: usize, size: usize) -> Vec<usize> {
    (0..rank).map(|axis| slot.size_at(axis, rank).unwrap_or(if axis == 0 { batch } else { size })).collect()
}

pub(super) fn is_affordable(slots: &[Slot], plan: &Plan) -> bool {
    let count = |sizes: &mut dyn Iterator<Item = usize>| sizes.fold(1, usize::saturating_mul);
    slots.iter().zip(plan).all(|(slot, choice)| {
        let fixed = count(&mut (0..choice.shape.len()).filter_map(|axis| slot.fixed_size(axis)));
        !choice.is_fed
            || count(&mut choice.shape.iter().copied()) <= fixed.saturating_mul(2).clamp(MAX_ELEMENTS, 1 << 28)
    })
}

pub(super) struct Search<'a> {
    slots: &'a [Slot],
    queue: VecDeque<Plan>,
    tried: FxHashSet<Plan>,
    best_progress: Option<Vec<usize>>,
    /// The plans one step from the best, and from others that got as far.
    neighbours: Vec<Plan>,
    /// The errors seen so far. A new one from the same node may mean that an earlier one is fixed.
    seen_errors: FxHashSet<String>,
    random: Random,
}

impl<'a> Search<'a> {
    pub fn new(slots: &'a [Slot], first: Plan) -> Self {
        let (tried, best_progress, neighbours, seen_errors) = Default::default();
        let random = Random::new(0, "search");
        Self { slots, queue: [first].into(), tried, best_progress, neighbours, seen_errors, random }
    }

    pub fn next(&mut self) -> Option<Plan> {
        while self.tried.len() < MAX_TRIES {
            let plan = self.queue.pop_front().or_else(|| {
                let at = self.random.below(self.neighbours.len());
                (at < self.neighbours.len()).then(|| self.neighbours.swap_remove(at))
            })?;
            if is_affordable(self.slots, &plan) && self.tried.insert(plan.clone()) {
                return Some(plan);
            }
        }
        None
    }

    pub fn learn(&mut self, plan: &Plan, failure: &FailedAttempt) {
        let is_new = self.seen_errors.insert(failure.error_text.clone());
        match self.best_progress.as_ref().map(|best| failure.progress.cmp(best)) {
            Some(std::cmp::Ordering::Less) => {}
            Some(std::cmp::Ordering::Equal) => {
                let mut more = self.neighbours_of(plan, failure);
                more.truncate(MAX_TRIES);
                if is_new { self.queue.extend(more) } else { self.neighbours.extend(more) }
            }
            _ => {
                (self.queue, self.neighbours) = (self.neighbours_of(plan, failure).into(), Vec::new());
                self.best_progress = Some(failure.progress.clone());
            }
        }
    }

    /// The likeliest first.
    fn neighbours_of(&self, plan: &Plan, failure: &FailedAttempt) -> Vec<Plan> {
        const MAX_SUSPECTS: usize = 12;
        let all: Vec<_> = (0..plan.len()).filter(|&at| failure.suspects[at]).collect();
        // Changing all the suspects at once keeps them consistent with each other.
        let groups = [all.clone()].into_iter().chain(all.iter().take(MAX_SUSPECTS).map(|&at| vec![at]));
        let groups: Vec<_> = groups.collect();
        // A detector finds nothing in noise, unless its threshold is about 0 and the image is not tiny.
        let mut plans = Vec::new();
        for (&at, is_larger) in
            all.iter().take(MAX_SUSPECTS / 2).flat_map(|at| [(at, false), (at, true)]).filter(|_| failure.has_run)
        {
            let mut varied = plan.clone();
            varied[at].range = ValueRange::Zeros;
            for &other in all.iter().filter(|_| is_larger) {
                varied[other].shape = shape_of(&self.slots[other], plan[other].shape.len(), 64, 64);
            }
            plans.push(varied);
        }
        let mut vary = |groups: &[Vec<usize>], edit: &dyn Fn(&Slot, &mut Choice)| {
            for group in groups {
                let mut varied = plan.clone();
                group.iter().for_each(|&at| edit(&self.slots[at], &mut varied[at]));
                plans.extend((varied != *plan).then_some(varied));
            }
        };
        let resize = |axis: usize, size: usize| {
            move |slot: &Slot, choice: &mut Choice| {
                let axis = choice.shape.len().checked_sub(axis + 1).filter(|&axis| slot.fixed_size(axis).is_none());
                axis.into_iter().for_each(|axis| choice.shape[axis] = size);
            }
        };
        vary(&groups, &|slot, choice| choice.is_fed ^= slot.need != Need::Required);
        for rank in 0..=5 {
            vary(&groups, &|slot, choice| {
                if slot.shape.is_none() {
                    choice.shape = shape_of(slot, rank, choice.shape.first().copied().unwrap_or(2), 4);
                }
            });
        }
        for (batch, size) in UNIFORM_SIZES {
            vary(&[Vec::from_iter(0..plan.len())], &|slot, choice| {
                choice.shape = shape_of(slot, choice.shape.len(), batch, size)
            });
        }
        failure.sizes.iter().for_each(|&size| (0..5).for_each(|axis| vary(&groups, &resize(axis, size))));
        for &size in &failure.sizes {
            vary(&[Vec::from_iter(0..plan.len())], &|slot, choice| {
                choice.width = if slot.hints.part.is_some() { size } else { choice.width }
            });
        }
        vary(&groups, &|slot, choice| choice.truth ^= slot.dtype == DType::Bool);
        for range in RANGES {
            vary(&groups, &|slot, choice| {
                choice.range = if slot.dtype.size().is_some() { range } else { choice.range }
            });
        }
        COMMON_SIZES.iter().for_each(|&size| (0..5).for_each(|axis| vary(&groups, &resize(axis, size))));
        plans
    }
}
