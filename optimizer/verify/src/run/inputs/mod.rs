//! The inputs of each run: those that are given, and valid random ones for the rest.

mod failure;
mod given;
mod hints;
mod keys;
mod parts;
mod search;
mod slot;
mod steering;
mod tables;
mod text;
mod values;

use std::collections::BTreeSet;

use bytes::Bytes;
use grapline_ir::{DType, Tensor};

use self::{
    search::{Plan, Search, is_affordable, shape_of},
    slot::{Need, Slot},
    values::{Choice, Sources, ValueRange},
};
use super::{
    engine::RunFailure,
    numbers::{Random, has_number, is_inexact, is_informative},
    prepared::Feeds,
};
use crate::run::entry::Entry;

pub(crate) use self::{
    given::Given,
    hints::{ProgramShapes, constant_behind},
    keys::Keys,
};

/// The default number of runs.
const RUNS: usize = 3;
/// How many more plans are tried after one has given only NaN or empty outputs.
const TRIES_AFTER_UNINFORMATIVE: usize = 24;
/// The same after a run exceeded the engine's limits, which can take long.
const TRIES_AFTER_TOO_LARGE: usize = 6;

/// The result of running a model on one set of inputs.
#[derive(Debug, Clone)]
pub(crate) enum Attempt {
    Ran,
    /// Its outputs hold NaN, and no finite number other than 0.
    AllNan,
    /// An output has no elements, and the others hold no finite number other than 0.
    Empty,
    Stopped(RunFailure),
}

impl Attempt {
    pub fn of(outputs: &[Tensor]) -> Self {
        let is_exact = |tensor: &Tensor| !is_inexact(tensor.dtype()) && tensor.count() > 0;
        match () {
            () if outputs.iter().any(is_informative) => Self::Ran,
            () if outputs.iter().any(|tensor| tensor.count() == 0) => Self::Empty,
            () if outputs.iter().any(|it| has_number(it, f64::is_nan)) && !outputs.iter().any(is_exact) => Self::AllNan,
            () => Self::Ran,
        }
    }
}

pub(crate) struct Inputs<'a> {
    entry: &'a Entry<'a>,
    shapes: ProgramShapes<'a>,
    slots: Vec<Slot>,
    given: Vec<Feeds>,
    /// For each slot, indices that its values should include.
    rows: Vec<Vec<usize>>,
    words: Vec<Bytes>,
    /// Some input is a component of a ragged or sparse tensor.
    has_parts: bool,
    pub keys: Keys,
    seed: u64,
    /// The first plan that worked.
    base: Option<Plan>,
    /// Pairs of a boolean slot and a value that it had in a successful run.
    truths: BTreeSet<(usize, bool)>,
}

impl<'a> Inputs<'a> {
    pub fn new(entry: &'a Entry<'a>, given: &Given, seed: u64) -> Result<Self, String> {
        let shapes = ProgramShapes::of(entry.model.program());
        let mut slots: Vec<_> =
            entry.inputs.iter().map(|endpoint| Slot::of(entry, endpoint, &shapes)).collect::<Result<_, _>>()?;
        parts::recognize(&mut slots);
        let has_parts = slots.iter().any(|slot| slot.hints.part.is_some());
        let has_strings = slots.iter().any(|slot| slot.dtype == DType::String);
        let words = if has_strings { text::vocabulary(entry.model.program()) } else { Vec::new() };
        let (given, rows) = (given.feeds(entry, &slots)?, vec![Vec::new(); slots.len()]);
        let (keys, base, truths) = Default::default();
        Ok(Self { entry, shapes, slots, given, rows, words, has_parts, keys, seed, base, truths })
    }

    /// Random indices would miss a change in a few rows of a large embedding, so this aims them at the rows that differ
    /// in `other`. Its inputs must be in the same order as ours.
    pub fn aim_at_differences(&mut self, other: &Entry) {
        if self.slots.iter().all(|slot| slot.hints.table.is_none()) {
            return;
        }
        let shapes = ProgramShapes::of(other.model.program());
        for ((slot, endpoint), rows) in self.slots.iter().zip(&other.inputs).zip(&mut self.rows) {
            let both = slot.hints.table.as_ref().zip(shapes.hints(endpoint.value, slot.dtype).table);
            *rows = both.and_then(|(ours, theirs)| tables::differing_rows(ours, &theirs)).unwrap_or_default();
        }
    }

    /// Aims indices at the rows of an embedding that have outliers, which fewer bits harm most. In a language model,
    /// those are the special tokens and the commonest words.
    pub fn aim_at_outliers(&mut self) {
        for (slot, rows) in self.slots.iter().zip(&mut self.rows) {
            *rows = slot.hints.table.as_ref().and_then(tables::rows_with_outliers).unwrap_or_default();
        }
    }

    /// The names of the required inputs that some run has to generate.
    pub fn generated(&self) -> Vec<&str> {
        let is_lacking = |at: &usize| self.given.is_empty() || self.given.iter().any(|set| set[*at].is_none());
        let lacking = (0..self.slots.len()).filter(is_lacking).map(|at| &self.slots[at]);
        lacking.filter(|slot| slot.is_required()).map(|slot| slot.name.as_str()).collect()
    }

    /// Enough for each given set, each range of values, and each combination of a few booleans.
    pub fn default_runs(&self) -> usize {
        match self.generated().is_empty() && !self.given.is_empty() {
            true => self.given.len(),
            false => self.given.len().max(RUNS).max(1 << self.booleans().count().min(3)),
        }
    }

    /// The generated booleans that only ever had one value, and that value.
    pub fn one_sided(&self) -> impl Iterator<Item = (&str, bool)> {
        let single = self.truths.iter().filter(|&&(at, truth)| !self.truths.contains(&(at, !truth)));
        single.map(|&(at, truth)| (self.slots[at].name.as_str(), truth))
    }

    fn booleans(&self) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).filter(|&at| self.slots[at].dtype == DType::Bool)
    }

    /// Tries inputs for this run until some work. Returns the best attempt.
    pub fn attempt<E>(&mut self, run: usize, mut call: impl FnMut(&Feeds) -> Result<Attempt, E>) -> Result<Attempt, E> {
        // Runs beyond the given, complete sets use random inputs.
        let is_spare = run >= self.given.len() && self.generated().is_empty();
        let nothing = vec![None; self.slots.len()];
        let given = self.given.get(run % self.given.len().max(1)).filter(|_| !is_spare).unwrap_or(&nothing);
        let first = self.first_plan(given);
        let (mut variations, mut search) = match self.base.as_ref().filter(|_| self.given.is_empty()) {
            Some(base) => (self.variations(base, run).into_iter(), None),
            None if run == 0 => (Vec::new().into_iter(), Some(Search::new(&self.slots, first))),
            None => (self.variations(&first, run).into_iter(), Some(Search::new(&self.slots, first))),
        };
        let (mut best, mut tries_left, mut last_feeds) = (None::<(Vec<usize>, Attempt)>, usize::MAX, None);
        while let Some(plan) = variations.next().or_else(|| search.as_mut()?.next()).filter(|_| tries_left > 0) {
            // Zeros avoid a NaN, but test no more than it does.
            let has_zeros = plan.iter().any(|choice| matches!(choice.range, ValueRange::Zeros | ValueRange::Bits));
            if has_zeros && matches!(best, Some((_, Attempt::AllNan))) {
                continue;
            }
            let feeds = match self.feeds(&plan, given, run) {
                Ok(feeds) if last_feeds.as_ref() == Some(&feeds) => continue,
                Ok(feeds) => last_feeds.insert(feeds),
                Err(stop) => return Ok(Attempt::Stopped(stop)),
            };
            let attempt = call(feeds)?;
            let may_be_cut_off =
                |at: usize| self.slots[at].need == Need::Computed && feeds[at].is_none() && self.given.is_empty();
            match attempt {
                Attempt::Ran => {
                    let booleans = self.booleans().filter(|&at| feeds[at].as_ref().is_some_and(|it| it.count() == 1));
                    let truths =
                        Vec::from_iter(booleans.filter(|&at| given[at].is_none()).map(|at| (at, plan[at].truth)));
                    self.truths.extend(truths);
                    self.base.get_or_insert(plan);
                    return Ok(attempt);
                }
                Attempt::AllNan | Attempt::Empty => tries_left = tries_left.min(TRIES_AFTER_UNINFORMATIVE),
                Attempt::Stopped(RunFailure::Raised(_)) => {}
                Attempt::Stopped(RunFailure::TooLarge(_)) => tries_left = tries_left.min(TRIES_AFTER_TOO_LARGE),
                Attempt::Stopped(RunFailure::Unsupported { .. }) if (0..feeds.len()).any(may_be_cut_off) => {}
                Attempt::Stopped(_) => return Ok(attempt),
            }
            tries_left -= 1;
            let failure = self.failure(&attempt, given);
            search.iter_mut().for_each(|search| search.learn(&plan, &failure));
            if best.as_ref().is_none_or(|(progress, _)| failure.progress > *progress) {
                best = Some((failure.progress, attempt));
            }
        }
        let problem = "an input has over 2^28 elements, too many to generate; give it with --inputs";
        let too_large = || Attempt::Stopped(RunFailure::Failed(problem.into()));
        Ok(best.map_or_else(too_large, |(_, attempt)| attempt))
    }

    fn first_plan(&self, given: &Feeds) -> Plan {
        const LARGE: i64 = 1 << 14;
        let is_large = |slot: &Slot| {
            slot.shape.iter().flatten().fold(1, |count: i64, size| count.saturating_mul(size.saturating_abs())) >= LARGE
        };
        let open = |axis| {
            self.slots.iter().zip(given).find_map(|(slot, tensor)| {
                tensor.as_ref()?.shape().get(axis).copied().filter(|_| slot.fixed_size(axis).is_none())
            })
        };
        let usual_batch = if self.slots.iter().any(is_large) { 1 } else { 2 };
        let batch = open(0).unwrap_or(if self.has_parts { 5 } else { usual_batch });
        let width = self.slots.iter().find_map(|slot| slot.hints.width).unwrap_or(8);
        let size = open(1).unwrap_or(if self.slots.iter().any(|slot| slot.hints.is_image) { 32 } else { 8 });
        let choice = |(slot, given): (&Slot, &Option<Tensor>)| {
            let is_setting = slot.dtype == DType::Bool || slot.hints.controls_size;
            let likely = if slot.is_rate() { Some(0) } else { slot.hints.rank };
            let rank = slot.shape.as_ref().map(Vec::len).or(likely).unwrap_or(if is_setting { 0 } else { 2 });
            let is_fed = slot.is_required() || slot.need == Need::Computed && self.given.is_empty();
            let (shape, is_fed) = (shape_of(slot, rank, batch, size), is_fed && given.is_none());
            Choice { shape, range: ValueRange::Unit, truth: false, is_fed, width }
        };
        self.slots.iter().zip(given).map(choice).collect()
    }

    /// Plans for a later run, from the one that differs most from `base` down to `base` itself.
    fn variations(&self, base: &Plan, run: usize) -> Vec<Plan> {
        let mut switched = base.clone();
        for (slot, choice) in self.slots.iter().zip(&mut switched).filter(|_| self.given.is_empty()) {
            choice.is_fed = match slot.need {
                Need::Required | Need::Default => true,
                Need::Computed => run % RUNS != 2,
            };
        }
        // Each boolean has both values within two runs, and the first three have every combination within eight.
        for (place, at) in self.booleans().enumerate() {
            switched[at].truth ^= (run & 1 == 1) ^ (place % 3 > 0 && run >> (place % 3) & 1 == 1);
        }
        let styled = |plan: &Plan| {
            let range = [ValueRange::Unit, ValueRange::Signed, ValueRange::Wide][run % RUNS];
            let restyle = |it: &Choice| Choice {
                range: if it.range == ValueRange::Unit { range } else { it.range },
                ..it.clone()
            };
            plan.iter().map(restyle).collect::<Plan>()
        };
        let resized = |plan: &Plan| {
            let mut plan = plan.clone();
            for (slot, choice) in self.slots.iter().zip(&mut plan).filter(|_| self.given.is_empty()) {
                let rank = choice.shape.len();
                for (axis, size) in
                    choice.shape.iter_mut().enumerate().filter(|(axis, _)| slot.size_at(*axis, rank).is_none())
                {
                    *size = match (run % RUNS, axis) {
                        (1, _) => *size + 1 + axis % 3,
                        (2, 0) => 1,
                        _ => *size,
                    };
                }
            }
            plan
        };
        let mut plans = vec![resized(&styled(&switched)), styled(&switched), resized(&switched), switched];
        plans.extend([styled(base), base.clone()]);
        plans.retain(|plan| is_affordable(&self.slots, plan));
        plans
    }

    fn feeds(&self, plan: &Plan, given: &Feeds, run: usize) -> Result<Feeds, RunFailure> {
        let open_sizes = self.slots.iter().zip(plan).flat_map(|(slot, choice)| {
            choice.shape.iter().enumerate().skip(1).filter(|(axis, _)| *axis == 1 || slot.fixed_size(*axis).is_none())
        });
        let length = open_sizes.map(|(_, &size)| size).filter(|&size| size > 1).min().unwrap_or(4);
        let mut batches = self.slots.iter().zip(plan).filter(|(slot, _)| slot.fixed_size(0).is_none());
        let batch = batches.find_map(|(_, choice)| choice.shape.first().copied()).unwrap_or(2);
        let feed = |at: usize| {
            let slot = &self.slots[at];
            let sources = Sources { words: &self.words, keys: &self.keys, rows: &self.rows[at], length, batch, run };
            if given[at].is_some() || !plan[at].is_fed {
                return Ok(given[at].clone());
            }
            // Not by name, so that the functions of one model get the same inputs and can reuse each other's results.
            let mut random = Random::new(self.seed, &format!("{run} {at}"));
            let refuse =
                || RunFailure::Failed(format!("no {} can be generated for the input {:?}", slot.dtype, slot.name));
            values::make(slot, &plan[at], &sources, &mut random).map(Some).ok_or_else(refuse)
        };
        (0..plan.len()).map(feed).collect()
    }
}
