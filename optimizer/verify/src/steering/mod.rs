//! Searches for inputs that take the sides which random ones missed, as a coverage-guided fuzzer does.
//!
//! The budget is counted in the engine's work, so the same inputs are tried on every machine.

mod dictionary;
mod edges;
mod edit;
mod solve;

use std::{collections::BTreeMap, rc::Rc};

use self::dictionary::Dictionary;
use crate::{
    coverage::Approach,
    run::{Feeds, Inputs, numbers::Random},
    trials::{Observation, Trials},
    verdict::Verdict,
};

/// Runs on edge values: for any model, and more for each condition.
const EDGE_RUNS: usize = 96;
const EDGE_RUNS_PER_CONDITION: usize = 60;
const MAX_EDGE_RUNS: usize = 900;
/// Without the built-in engine there is neither a count of work nor coverage.
const BLIND_RUNS: usize = 24;
/// Each round has some runs on edge values, and then one search for each goal.
const ROUNDS: usize = 12;
/// Besides its ops: making the inputs, and comparing the results.
const WORK_PER_RUN: u64 = 1 << 15;
const WORK_PER_INPUT_ELEMENT: u64 = 16;

/// What steering may cost for one entry point.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub work: u64,
    /// The work of its random runs. A model that is too large for `work` gets about as much again for a missed side.
    pub random_work: u64,
    /// The work of one run of one model, if no result is cached.
    pub largest_run: u64,
}

struct Steering<'s, 'a> {
    trials: &'s mut Trials<'a>,
    inputs: &'s Inputs<'s>,
    budget: Budget,
    spent: u64,
    /// The work that a run is expected to take.
    run_work: u64,
    random: Random,
    dictionary: Dictionary,
    /// The inputs on which the first model ran, and which were random or reached something new.
    corpus: Vec<Rc<Feeds>>,
    /// For each goal that is not reached, the inputs that came nearest.
    nearest: BTreeMap<usize, (Rc<Feeds>, Approach)>,
}

/// `seeds` are the random runs.
pub(super) fn steer(
    trials: &mut Trials,
    inputs: &Inputs,
    seeds: Vec<(Feeds, Observation)>,
    budget: Budget,
) -> Result<(), Verdict> {
    if seeds.is_empty() || !inputs.may_change_any() {
        return Ok(());
    }
    let (random, dictionary) = (Random::new(trials.pair.options.run.seed, "steering"), Dictionary::default());
    let (run_work, corpus, nearest) =
        ((budget.random_work / seeds.len() as u64).max(budget.largest_run), Vec::new(), BTreeMap::new());
    let mut steering = Steering { trials, inputs, budget, spent: 0, run_work, random, dictionary, corpus, nearest };
    for (feeds, observation) in seeds {
        steering.learn(&Rc::new(feeds), &Observation { is_new: true, ..observation });
    }
    steering.run()
}

impl Steering<'_, '_> {
    fn run(&mut self) -> Result<(), Verdict> {
        self.substitute_everywhere()?;
        let edge_runs = match &self.trials.tracker {
            Some(tracker) => (EDGE_RUNS + EDGE_RUNS_PER_CONDITION * tracker.condition_count()).min(MAX_EDGE_RUNS),
            None => BLIND_RUNS,
        };
        // A tolerance that the user gives is meant for a model that differs, and may hold only on usual inputs.
        let edge_runs = if self.trials.pair.tolerances.is_default() { edge_runs } else { 0 };
        if self.can_afford(0) {
            self.dictionary.add_constants(self.trials.pair);
        }
        for _ in 0..ROUNDS {
            for _ in 0..edge_runs / ROUNDS {
                if let Some(feeds) = self.can_afford(0).then(|| self.edge_case()).flatten() {
                    self.attempt(feeds, true)?;
                }
            }
            let mut goals = Vec::from_iter(self.nearest.keys().copied());
            goals.sort_by_cached_key(|&goal| (!self.is_missed(goal), self.random.next()));
            goals.into_iter().try_for_each(|goal| self.search(goal))?;
        }
        Ok(())
    }

    fn is_missed(&self, goal: usize) -> bool {
        self.trials.tracker.as_ref().is_some_and(|tracker| tracker.is_missed(goal))
    }

    fn is_reached(&self, goal: usize) -> bool {
        self.trials.tracker.as_ref().is_some_and(|tracker| tracker.is_reached(goal))
    }

    /// Whether another run fits in the budget plus `extra`.
    fn can_afford(&self, extra: u64) -> bool {
        self.spent + self.run_work <= self.budget.work + extra
    }

    fn attempt(&mut self, feeds: Feeds, is_edge_case: bool) -> Result<Observation, Verdict> {
        const MIN_LIMIT: u64 = 1 << 23;
        let (start, limit) = (self.trials.work(), (4 * self.run_work).max(MIN_LIMIT));
        let observation =
            self.trials.run_steered(&feeds, limit, is_edge_case).map_err(|it| self.with_inputs(it, &feeds))?;
        let elements: usize = feeds.iter().flatten().map(|tensor| tensor.count()).sum();
        self.spent += self.trials.work() - start + WORK_PER_RUN + WORK_PER_INPUT_ELEMENT * elements as u64;
        self.learn(&Rc::new(feeds), &observation);
        Ok(observation)
    }

    fn learn(&mut self, feeds: &Rc<Feeds>, observation: &Observation) {
        self.corpus.extend((observation.ran && observation.is_new).then(|| feeds.clone()));
        for (&goal, &approach) in &observation.approaches {
            // Inputs on which the model fails later would show nothing even if they reached the goal.
            let is_nearer = |old: &(_, Approach)| observation.ran && approach.gap().abs() < old.1.gap().abs();
            if self.nearest.get(&goal).is_none_or(is_nearer) {
                self.nearest.insert(goal, (feeds.clone(), approach));
            }
        }
        if let Some(tracker) = self.trials.tracker.as_ref().filter(|_| observation.is_new) {
            self.nearest.retain(|&goal, _| !tracker.is_reached(goal));
        }
    }

    /// Appends the small generated inputs to a mismatch, since a seed alone does not show what they were.
    fn with_inputs(&self, mut verdict: Verdict, feeds: &Feeds) -> Verdict {
        verdict.problem.extend(self.inputs.describe(feeds).map(|inputs| format!(". That run had {inputs}")));
        verdict
    }
}
