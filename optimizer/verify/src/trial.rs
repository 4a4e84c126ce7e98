//! Runs both models of a pair on the same inputs, and accumulates the results.

use grapline_ir::{Tensor, Value};

use crate::{
    OutputError, Verification,
    coverage::Tracker,
    distance::Distance,
    divergence,
    elements::{Checked, are_ill_conditioned, check_elements},
    intermediates::{Evidence, Finding},
    pair::Pair,
    rounding::{self, Replay},
    run::{
        Attempt, Cause, Computed, Feeds, Probe, RunFailure, Session, Step,
        numbers::{has_number, is_informative},
    },
    verdict::Verdict,
};

/// Enough for each combination of three booleans.
const MAX_KEPT: usize = 8;
/// To measure rounding, all the runs that left state in a session have to be repeated.
const MAX_HISTORY: usize = 32;
/// A second model that does this many times the work of the first, and over a few seconds' worth, is in an endless loop.
const MAX_SLOWDOWN: u64 = 1000;
const MIN_WORK_LIMIT: u64 = 1 << 31;
const MAX_SLIGHT_ERROR: f64 = 1e-2;

pub(super) struct Trial<'a> {
    pub pair: &'a Pair<'a>,
    sessions: [Option<Box<dyn Session + 'a>>; 2],
    /// The inputs of the earlier runs whose state the sessions hold.
    history: Vec<Feeds>,
    /// The common tensors that differed in a run which passed, so a rewrite changed the value under that name.
    /// Extreme inputs can hide the step that compensates for it.
    is_changed: Vec<bool>,
    /// Accumulates the run counts, the output errors and the count of intermediate tensors.
    pub summary: Verification,
    pub rounding_only: Vec<RoundingOnly>,
    /// For each output, whether any run gave a number in it.
    pub has_numbers: Vec<bool>,
    /// Some run gave a finite number other than 0.
    pub has_evidence: bool,
    /// Inputs on which every output was NaN.
    pub all_nan: Option<Feeds>,
    /// The inputs of the first few runs that count and were not steered.
    pub agreed: Vec<Feeds>,
}

/// A run that was not steered, and whose outputs differ only by amplified rounding.
pub(super) struct RoundingOnly {
    pub verdict: Verdict,
    pub errors: Vec<OutputError>,
    /// The outputs still agree in their leading digits, and the first model's own rounding moves them as much.
    pub is_slight: bool,
    outputs: Vec<Tensor>,
}

/// The circumstances of one run.
pub(super) struct Run<'a> {
    /// Names it in messages.
    pub place: &'a str,
    /// For a steered run, the work that the first model may do. Its inputs may well make a loop endless.
    pub steering_limit: Option<u64>,
    pub tracker: Option<&'a mut Tracker>,
}

impl<'a> Trial<'a> {
    pub fn new(pair: &'a Pair<'a>) -> Self {
        let has_numbers = vec![false; pair.sides[0].entry.outputs.len()];
        let (sessions, history, summary, rounding_only, has_evidence, all_nan, agreed) = Default::default();
        let is_changed = vec![false; pair.common[0].len()];
        Self { pair, sessions, history, is_changed, summary, rounding_only, has_numbers, has_evidence, all_nan, agreed }
    }

    /// Returns the first model's result.
    pub fn run(&mut self, feeds: &Feeds, mut run: Run) -> Result<Attempt, Verdict> {
        let is_steered = run.steering_limit.is_some();
        if is_steered && self.history.len() >= MAX_HISTORY {
            self.reset();
        }
        let (engine, start) = (&self.pair.engine.built_in, self.pair.engine.built_in.full_work());
        let before = self.compute(0, feeds, run.steering_limit, &mut run);
        let middle = engine.full_work();
        let limit = run.steering_limit.map_or((MAX_SLOWDOWN * (middle - start)).max(MIN_WORK_LIMIT), |limit| 8 * limit);
        if self.pair.options.is_for_group && !is_steered && !before.as_ref().is_ok_and(|it| self.shows_all(it)) {
            return Err(Verdict::inconclusive("a signature of the group needs runs of its own".to_owned(), Vec::new()));
        }
        let results = match before {
            Ok(before) => match self.compute(1, feeds, Some(limit), &mut run) {
                Ok(after) => [before, after],
                Err(RunFailure::TooLarge(_)) if !is_steered && engine.full_work() - middle > limit - limit / 16 => {
                    let problem = format!(
                        "{}, the second model does not finish in {MAX_SLOWDOWN} times the work of the first",
                        run.place
                    );
                    return Err(Verdict::mismatch(problem, None));
                }
                Err(stop) => return self.after_second_failed(stop, feeds, &run),
            },
            Err(stop) => return self.after_first_failed(stop, feeds, &mut run),
        };
        let outputs = &results[0].outputs;
        let attempt = Attempt::of(outputs);
        if matches!(attempt, Attempt::AllNan) && !is_steered {
            self.all_nan.get_or_insert_with(|| feeds.clone());
        }
        let agree = self.compare(feeds, &results, &run)?;
        self.note_numbers(if agree { outputs } else { &[] });
        if agree && is_steered {
            self.summary.steered_runs += 1;
        } else if agree && matches!(attempt, Attempt::Ran) {
            self.summary.runs += 1;
            self.agreed.extend((self.agreed.len() < MAX_KEPT).then(|| feeds.clone()));
        }
        self.history.extend(self.pair.has_state().then(|| feeds.clone()));
        // Such a run may have left NaN in the state, or another value in each model.
        if is_steered && (!agree || outputs.iter().any(|it| has_number(it, |number| !number.is_finite()))) {
            self.reset();
        }
        Ok(attempt)
    }

    fn note_numbers(&mut self, outputs: &[Tensor]) {
        for (has_numbers, tensor) in self.has_numbers.iter_mut().zip(outputs).filter(|(has, _)| !**has) {
            *has_numbers = has_number(tensor, |number| !number.is_nan());
        }
        self.has_evidence |= outputs.iter().any(is_informative);
    }

    /// How many outputs have had no number yet.
    pub fn blank_count(&self) -> usize {
        self.has_numbers.iter().filter(|has| !**has).count()
    }

    fn reset(&mut self) {
        if self.pair.has_state() {
            (self.sessions, self.history) = ([None, None], Vec::new());
        }
    }

    /// Whether every output is informative by itself, and every watched tensor was returned.
    fn shows_all(&self, computed: &Computed) -> bool {
        let is_informative = |output| matches!(Attempt::of(std::slice::from_ref(output)), Attempt::Ran);
        !self.pair.has_state()
            && computed.outputs.iter().all(is_informative)
            && computed.watched.iter().all(Option::is_some)
    }

    fn compute(
        &mut self,
        side: usize,
        feeds: &Feeds,
        max_work: Option<u64>,
        run: &mut Run,
    ) -> Result<Computed, RunFailure> {
        let prepared = &self.pair.sides[side];
        let session = self.sessions[side].take().map_or_else(|| prepared.open(self.pair.engine), Ok);
        let session = self.sessions[side].insert(session.map_err(|it| if side == 0 { it.at_start() } else { it })?);
        let probe = match run.tracker.as_mut() {
            Some(tracker) => Probe { observer: tracker.of_model(side), max_work },
            None => Probe { observer: &mut (), max_work },
        };
        session.run_probed(&prepared.step(feeds), &prepared.fetches(), &self.pair.common[side], probe)
    }

    /// The models may differ on inputs where the first fails, except that a failing check must still fail.
    fn after_first_failed(&mut self, stop: RunFailure, feeds: &Feeds, run: &mut Run) -> Result<Attempt, Verdict> {
        if let RunFailure::Raised(raise) = &stop
            && raise.cause == Cause::FailedCheck
            && !self.pair.options.checks_may_go
            && self.compute(1, feeds, run.steering_limit, run).is_ok()
            && !self.is_excused_by_rounding(feeds, run)
        {
            return Err(Verdict::check_was_removed(run.place, raise));
        }
        self.reset();
        Ok(Attempt::Stopped(stop))
    }

    fn after_second_failed(&mut self, stop: RunFailure, feeds: &Feeds, run: &Run) -> Result<Attempt, Verdict> {
        let is_excused = match &stop {
            RunFailure::Raised(_) => self.is_excused_by_rounding(feeds, run),
            RunFailure::Unsupported { .. } | RunFailure::TooLarge(_) => true,
            RunFailure::Failed(_) => false,
        };
        if is_excused && run.steering_limit.is_some() {
            self.reset();
            return Ok(Attempt::Stopped(stop));
        }
        let [before, after] = &self.pair.sides;
        let mut first = before.startup.guessed.iter().chain(&before.initializers);
        let lost = first.find(|&&id| after.program.graph.find(before.program.graph[id].name()).is_none());
        Err(match (&stop, lost) {
            (RunFailure::Raised(_), Some(&id)) => {
                let name = before.program.graph[id].name();
                let problem =
                    format!("the second model has no {name:?} to initialize it, and {stop}; keep that with --keep");
                Verdict::inconclusive(problem, stop.ops())
            }
            (RunFailure::Raised(raise), None) => Verdict::second_model_fails(run.place, raise),
            _ => Verdict::inconclusive(format!("the second model cannot be run: {stop}"), stop.ops()),
        })
    }

    fn is_excused_by_rounding(&self, feeds: &Feeds, run: &Run) -> bool {
        let replays = || [0, 1].map(|side| self.replay(side, feeds, &[]));
        // Steering aims at ties, where any tolerance lets a decision flip.
        let is_steered = run.steering_limit.is_some();
        (self.pair.may_round() || is_steered && !self.pair.tolerances.is_default())
            && rounding::excuses(self.pair, replays(), is_steered)
    }

    /// The calls that led to the outputs of this run, and then those that read `variables`.
    fn replay(&self, side: usize, feeds: &Feeds, variables: &[(usize, [Tensor; 2])]) -> Replay<'a> {
        let prepared = &self.pair.sides[side];
        let runs = self.history.iter().chain([feeds]).map(|feeds| (prepared.step(feeds), prepared.fetches()));
        let reads = variables.iter().map(|(at, _)| (Step::default(), vec![self.pair.variables[*at].1[side]]));
        let (calls, first_kept) = (runs.chain(reads).collect(), self.history.len());
        Replay { side, program: &prepared.program, calls, first_kept, watched: &[] }
    }

    /// False if the run is set aside.
    fn compare(&mut self, feeds: &Feeds, results: &[Computed; 2], run: &Run) -> Result<bool, Verdict> {
        let (pair, variables) = (self.pair, self.read_variables());
        let outputs = pair.sides[0].entry.outputs.iter().enumerate();
        let outputs = outputs
            .map(|(at, it)| Checked::new(pair, &it.name, it.value, results.each_ref().map(|it| &it.outputs[at])));
        let written = variables.iter().map(|(at, tensors)| {
            let (name, values) = &pair.variables[*at];
            Checked::new(pair, name, values[0], tensors.each_ref())
        });
        let mut all = Vec::from_iter(outputs.chain(written));
        check_elements(pair, &mut all, || self.replay(0, feeds, &variables));
        let failed = (0..all.len()).filter(|&at| !all[at].error.passed);
        let worst = failed.rev().max_by(|&a, &b| all[a].error.relative_error.total_cmp(&all[b].error.relative_error));
        let errors = Vec::from_iter(all.iter().map(|it| it.error.clone()));

        let distances = Vec::from_iter(all[..results[0].outputs.len()].iter().map(|it| it.distance));
        let (mut evidence, looks_inside) =
            (Evidence::new(pair, feeds, results, &distances), !pair.options.outputs_only);
        self.summary.inner_tensors = self.summary.inner_tensors.max(if looks_inside { evidence.count() } else { 0 });
        evidence.ignore(if run.steering_limit.is_some() { &self.is_changed } else { &[] });
        // Lockstep starts a new session, which lacks the state from earlier runs.
        let mut finding = match self.history.is_empty() && (looks_inside || worst.is_some()) {
            true => evidence.examine(worst.is_none()),
            false => Finding::Other,
        };
        // Amplified rounding can hide that a tensor's change is compensated for, as earlier runs have shown it to be.
        if worst.is_none() && matches!(finding, Finding::Mismatch(..)) && self.is_changed.contains(&true) {
            let mut others = Evidence::new(pair, feeds, results, &distances);
            others.ignore(&self.is_changed);
            if let rounding @ Finding::Rounding = others.examine(true) {
                finding = rounding;
            }
        }
        let Some(mut verdict) = self.verdict(run.place, worst.map(|at| (at, &all[at])), &evidence, finding) else {
            evidence.mark_differing(&mut self.is_changed);
            self.record(errors);
            return Ok(true);
        };
        let is_rounding_in_lockstep = matches!(finding, Finding::Rounding)
            && pair.may_round()
            && !pair.has_state()
            && !all.iter().any(Checked::fails_only_by_element);
        let is_ill_conditioned = || {
            worst.is_some() && pair.may_round() && are_ill_conditioned(pair, &all, &self.replay(0, feeds, &variables))
        };
        if is_rounding_in_lockstep && !self.repeats(0, feeds, &results[0]) {
            verdict = verdict.of_nondeterministic_model();
        } else if !pair.options.is_for_group
            && (is_rounding_in_lockstep && self.repeats(1, feeds, &results[1])
                || self.is_excused_by_rounding(feeds, run)
                || !matches!(finding, Finding::Mismatch(..)) && is_ill_conditioned())
        {
            if run.steering_limit.is_none() {
                let is_near = errors.iter().all(|it| it.passed || it.relative_error <= MAX_SLIGHT_ERROR);
                let is_slight = is_near && is_rounding_in_lockstep && is_ill_conditioned();
                self.rounding_only.push(RoundingOnly {
                    verdict,
                    errors,
                    is_slight,
                    outputs: results[0].outputs.clone(),
                });
            }
            return Ok(false);
        }
        self.record(errors);
        Err(verdict)
    }

    /// `worst` is the output or variable that differs most, with its index among those.
    fn verdict(
        &self,
        place: &str,
        worst: Option<(usize, &Checked)>,
        evidence: &Evidence,
        finding: Finding,
    ) -> Option<Verdict> {
        let common = |at: usize| self.pair.common.each_ref().map(|common| common[at]);
        let (problem, values) = match (worst, finding) {
            (None, Finding::Mismatch(at, step)) => {
                let problem = format!(
                    "{place}, an intermediate tensor is off by {:.2e}, which is {:.2e} of its largest \
                     magnitude, though the outputs are within the tolerance (--outputs-only compares only the outputs)",
                    step.error,
                    step.relative()
                );
                (problem, Some(common(at)))
            }
            (None, _) => return None,
            (Some((at, worst)), _) => {
                let [before, after] = self.pair.sides.each_ref().map(|side| side.entry.outputs.get(at));
                let output = before.zip(after).map(|(before, after)| [before.value, after.value]);
                let first = if let Finding::Mismatch(at, _) = finding { Some(at) } else { evidence.first_difference() };
                let kind = if output.is_some() { "output" } else { "variable" };
                (
                    format!("{place}, the {kind} {:?} {}", worst.error.name, worst.difference()),
                    first.map(common).or(output),
                )
            }
        };
        let (node, divergence) = values.map(|values| divergence::describe(self.pair, values)).unzip();
        Some(Verdict::mismatch([problem].into_iter().chain(divergence).collect::<Vec<_>>().join(". "), node))
    }

    /// The variables that have a value in both models, each with its index in the pair.
    fn read_variables(&mut self) -> Vec<(usize, [Tensor; 2])> {
        let mut read = |side: usize, value: Value| {
            self.sessions[side].as_mut()?.run(&Step::default(), &[value], &[]).ok()?.outputs.pop()
        };
        let all = self.pair.variables.iter().enumerate();
        all.filter_map(|(at, (_, values))| Some((at, [read(0, values[0])?, read(1, values[1])?]))).collect()
    }

    /// Whether a new session of one model gives the same outputs. If not, it has hidden state or is nondeterministic.
    fn repeats(&self, side: usize, feeds: &Feeds, given: &Computed) -> bool {
        let (pair, prepared) = (self.pair, &self.pair.sides[side]);
        let again =
            prepared.open(pair.engine).and_then(|mut it| it.run(&prepared.step(feeds), &prepared.fetches(), &[]));
        again.is_ok_and(|again| {
            pair.sides[0].entry.outputs.iter().zip(given.outputs.iter().zip(&again.outputs)).all(|(output, (a, b))| {
                let distance = Distance::between(a, b, pair.options.numerics);
                pair.tolerances.of_output(output.value, a.dtype()).allows(&distance)
            })
        })
    }

    /// Counts the runs that were set aside, for a model whose every result is as uncertain as the difference.
    pub fn accept_rounding(&mut self) {
        for RoundingOnly { mut errors, outputs, .. } in std::mem::take(&mut self.rounding_only) {
            self.note_numbers(&outputs);
            for error in errors.iter_mut().filter(|it| !it.passed) {
                (error.passed, error.absolute_tolerance) = (true, error.absolute_error);
            }
            self.record(errors);
            self.summary.runs += 1;
        }
        self.summary.notes.push(format!(
            "the outputs{} differ by more than the tolerance, but no more than the first model's own rounding moves \
             them, and no step differs",
            self.pair.sides[0].entry.of_title()
        ));
    }

    /// Keeps the worst error of each output.
    pub fn record(&mut self, errors: Vec<OutputError>) {
        for (at, error) in errors.into_iter().enumerate() {
            match self.summary.outputs.get_mut(at).filter(|known| known.name == error.name) {
                Some(known) if (!error.passed, error.relative_error) > (!known.passed, known.relative_error) => {
                    *known = error
                }
                Some(_) => {}
                None => self.summary.outputs.push(error),
            }
        }
    }
}
