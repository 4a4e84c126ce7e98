//! Runs one set of inputs through each form in which an entry point is compared, and tracks the coverage.

use rustc_hash::FxHashMap;

use crate::{
    Outcome,
    coverage::{Approach, Tracker},
    pair::Pair,
    run::{Attempt, Cause, Feeds, Probe, RunFailure, Session},
    trial::{Run, Trial},
    verdict::Verdict,
};

/// How many steered inputs TensorFlow and the inlined models get, besides those that reach something new.
const MAX_EDGE_CASES_IN_DEPTH: usize = 48;

pub(super) struct Trials<'a> {
    pub pair: &'a Pair<'a>,
    /// The models as they are.
    pub plain: Trial<'a>,
    /// With calls inlined, so that the tensors inside them are compared. It is dropped if it cannot be run.
    pub inlined: Option<Trial<'a>>,
    /// `None` once it is known that only TensorFlow can run the first model.
    pub tracker: Option<Tracker>,
    /// Where TensorFlow computes the results, these built-in sessions are only for the tracker.
    tracked_sessions: [Option<Box<dyn Session + 'a>>; 2],
    steered_count: usize,
    edge_case_count: usize,
}

/// What one run tells the steering.
#[derive(Default)]
pub(super) struct Observation {
    /// The first model gave a result.
    pub ran: bool,
    /// It reached a goal, or gave numbers in an output, as no run had.
    pub is_new: bool,
    pub approaches: FxHashMap<usize, Approach>,
}

impl<'a> Trials<'a> {
    pub fn new(pair: &'a Pair<'a>, inlined: Option<&'a Pair<'a>>) -> Self {
        let (plain, inlined, tracker) = (Trial::new(pair), inlined.map(Trial::new), Some(Tracker::new(pair)));
        Self { pair, plain, inlined, tracker, tracked_sessions: [None, None], steered_count: 0, edge_case_count: 0 }
    }

    /// Of all runs so far, including those of other entry points.
    pub fn work(&self) -> u64 {
        self.pair.engine.built_in.work() + self.tracker.as_ref().map_or(0, |tracker| tracker.work)
    }

    /// `number` counts from 1.
    pub fn run_random(&mut self, feeds: &Feeds, number: usize) -> Result<(Attempt, Observation), Verdict> {
        self.pair.engine.built_in.expect(feeds);
        let place = format!("in run {number}{}", self.pair.sides[0].entry.of_title());
        let attempt = self.run_plain(feeds, &place, None)?;
        let ran = !matches!(attempt, Attempt::Stopped(_));
        if ran && self.pair.engine.is_tensorflow() && self.track(feeds, None).is_err() {
            self.tracker = None;
        }
        if ran {
            self.run_inlined(feeds, &place, None)?;
        }
        Ok((attempt, self.observation(ran)))
    }

    /// Inputs that are only a step of a search are compared less thoroughly.
    pub fn run_steered(&mut self, feeds: &Feeds, limit: u64, is_edge_case: bool) -> Result<Observation, Verdict> {
        self.pair.engine.built_in.expect(feeds);
        self.steered_count += 1;
        self.edge_case_count += usize::from(is_edge_case);
        let place = format!("in steered run {}{}", self.steered_count, self.pair.sides[0].entry.of_title());
        let mut tracked = None;
        if self.pair.engine.is_tensorflow() && self.tracker.is_some() {
            let outcome = self.track(feeds, Some(limit));
            let observation = self.observation(outcome.is_ok());
            let is_valid =
                outcome.is_ok() || matches!(outcome, Err(RunFailure::Raised(it)) if it.cause == Cause::FailedCheck);
            if !is_valid || !(observation.is_new || is_edge_case && self.edge_case_count <= MAX_EDGE_CASES_IN_DEPTH) {
                return Ok(observation);
            }
            tracked = Some(observation);
        }
        let blank_count = self.plain.blank_count();
        let ran = match self.run_plain(feeds, &place, Some(limit))? {
            Attempt::Stopped(stop @ RunFailure::Failed(_)) => {
                return Err(Verdict::inconclusive(
                    format!("{place}, the first model cannot be run: {stop}"),
                    Vec::new(),
                ));
            }
            attempt => !matches!(attempt, Attempt::Stopped(_)),
        };
        let mut observation = tracked.unwrap_or_else(|| self.observation(ran));
        observation.is_new |= self.plain.blank_count() < blank_count;
        if ran && (observation.is_new || is_edge_case && self.edge_case_count <= MAX_EDGE_CASES_IN_DEPTH) {
            self.run_inlined(feeds, &place, Some(limit))?;
        }
        Ok(observation)
    }

    fn run_plain(&mut self, feeds: &Feeds, place: &str, steering_limit: Option<u64>) -> Result<Attempt, Verdict> {
        self.plain.run(feeds, Run { place, steering_limit, tracker: self.tracker.as_mut() })
    }

    fn run_inlined(&mut self, feeds: &Feeds, place: &str, steering_limit: Option<u64>) -> Result<(), Verdict> {
        let Some(trial) = &mut self.inlined else { return Ok(()) };
        let outcome = trial.run(feeds, Run { place, steering_limit, tracker: None });
        self.plain.summary.inner_tensors = self.plain.summary.inner_tensors.max(trial.summary.inner_tensors);
        match outcome.map_err(|verdict| verdict.allowing_for(&trial.pair.random_ops)) {
            Err(verdict) if verdict.outcome == Outcome::Mismatch || self.pair.options.is_for_group => {
                return Err(verdict);
            }
            Err(_) => self.inlined = None,
            Ok(_) => {}
        }
        Ok(())
    }

    /// Runs both models in the built-in engine, only for the tracker. The result is the first model's.
    fn track(&mut self, feeds: &Feeds, max_work: Option<u64>) -> Result<(), RunFailure> {
        let Some(tracker) = &mut self.tracker else { return Ok(()) };
        let [first, _] = [0, 1].map(|model| {
            let (side, session) = (&self.pair.sides[model], &mut self.tracked_sessions[model]);
            let opened =
                session.take().map_or_else(|| self.pair.engine.built_in.open(&side.program, &side.startup), Ok)?;
            let probe = Probe { observer: tracker.of_model(model), max_work };
            session.insert(opened).run_probed(&side.step(feeds), &side.fetches(), &[], probe).map(drop)
        });
        first
    }

    fn observation(&mut self, ran: bool) -> Observation {
        let (is_new, approaches) = self.tracker.as_mut().map(Tracker::finish_run).unwrap_or_default();
        Observation { ran, is_new, approaches }
    }
}
