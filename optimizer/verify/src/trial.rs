//! Runs both models of a pair on the same inputs, and accumulates the results.

use grapline_ir::{Tensor, Value};
use grapline_rewrite::Numerics;

use crate::{
    OutputError, Verification,
    distance::Distance,
    divergence,
    intermediates::{Evidence, Finding},
    pair::Pair,
    run::{
        Attempt, Cause, Computed, Feeds, RunFailure, Session, Step,
        numbers::{Tally, is_inexact},
        print::{element_formatter, tensor_type},
    },
    verdict::Verdict,
};

/// Enough for each combination of three booleans.
const MAX_KEPT: usize = 8;

pub(super) struct Trial<'a> {
    pair: &'a Pair<'a>,
    sessions: [Option<Box<dyn Session + 'a>>; 2],
    /// The number of runs since the sessions were opened.
    age: usize,
    /// Accumulates the run count, the output errors and the count of intermediate tensors.
    pub summary: Verification,
    /// The runs whose outputs differ only by amplified rounding, each with its errors.
    pub rounding_only: Vec<(Verdict, Vec<OutputError>)>,
    /// For each output, whether any run gave a number in it.
    pub has_numbers: Vec<bool>,
    /// Inputs on which every output was NaN.
    pub all_nan: Option<Feeds>,
    /// The inputs of the first few runs that count.
    pub agreed: Vec<Feeds>,
}

impl<'a> Trial<'a> {
    pub fn new(pair: &'a Pair<'a>) -> Self {
        let has_numbers = vec![false; pair.sides[0].entry.outputs.len()];
        let (sessions, summary, rounding_only, all_nan, agreed) = Default::default();
        Self { pair, sessions, age: 0, summary, rounding_only, has_numbers, all_nan, agreed }
    }

    /// Returns the first model's result. `place` names the run in messages.
    pub fn run(&mut self, feeds: &Feeds, place: &str) -> Result<Attempt, Verdict> {
        let before = self.compute(0, feeds);
        if self.pair.options.is_for_group && !before.as_ref().is_ok_and(|before| self.shows_all(before)) {
            return Err(Verdict::inconclusive("a signature of the group needs runs of its own".to_owned(), Vec::new()));
        }
        let before = match before {
            Ok(before) => before,
            Err(stop) => return self.after_failure(stop, feeds, place),
        };
        let after = self.compute(1, feeds).map_err(|stop| self.second_failed(&stop, place))?;
        self.age += 1;
        let attempt = Attempt::of(&before.outputs);
        for (has_numbers, tensor) in self.has_numbers.iter_mut().zip(&before.outputs) {
            *has_numbers |= Tally::of(tensor).nans < tensor.count();
        }
        if matches!(attempt, Attempt::AllNan) {
            self.all_nan.get_or_insert_with(|| feeds.clone());
        }
        let counts = self.compare(feeds, &[before, after], place)? && matches!(attempt, Attempt::Ran);
        self.summary.runs += u32::from(counts);
        self.agreed.extend((counts && self.agreed.len() < MAX_KEPT).then(|| feeds.clone()));
        Ok(attempt)
    }

    /// Whether every output is informative by itself, and every watched tensor was returned.
    fn shows_all(&self, computed: &Computed) -> bool {
        let is_informative = |output| matches!(Attempt::of(std::slice::from_ref(output)), Attempt::Ran);
        !self.pair.has_state()
            && computed.outputs.iter().all(is_informative)
            && computed.watched.iter().all(Option::is_some)
    }

    fn compute(&mut self, side: usize, feeds: &Feeds) -> Result<Computed, RunFailure> {
        let prepared = &self.pair.sides[side];
        let session = self.sessions[side].take().map_or_else(|| prepared.open(self.pair.engine), Ok);
        let session = session.map_err(|stop| if side == 0 { stop.at_start() } else { stop })?;
        self.sessions[side].insert(session).run(&prepared.step(feeds), &prepared.fetches(), &self.pair.common[side])
    }

    /// The models may differ on inputs where the first fails, except that a failing check must still fail.
    fn after_failure(&mut self, stop: RunFailure, feeds: &Feeds, place: &str) -> Result<Attempt, Verdict> {
        if let RunFailure::Raised(raise) = &stop
            && raise.cause == Cause::FailedCheck
            && !self.pair.options.checks_may_go
            && self.compute(1, feeds).is_ok()
        {
            return Err(Verdict::check_was_removed(place, raise));
        }
        if self.pair.has_state() {
            (self.sessions, self.age) = ([None, None], 0);
        }
        Ok(Attempt::Stopped(stop))
    }

    fn second_failed(&self, stop: &RunFailure, place: &str) -> Verdict {
        let [before, after] = &self.pair.sides;
        let mut first = before.startup.guessed.iter().chain(&before.initializers);
        let lost = first.find(|&&id| after.program.graph.find(before.program.graph[id].name()).is_none());
        match (stop, lost) {
            (RunFailure::Raised(_), Some(&id)) => {
                let name = before.program.graph[id].name();
                let problem =
                    format!("the second model has no {name:?} to initialize it, and {stop}; keep that with --keep");
                Verdict::inconclusive(problem, stop.ops())
            }
            (RunFailure::Raised(raise), None) => Verdict::second_model_fails(place, raise),
            _ => Verdict::inconclusive(format!("the second model cannot be run: {stop}"), stop.ops()),
        }
    }

    /// False if the run is set aside.
    fn compare(&mut self, feeds: &Feeds, results: &[Computed; 2], place: &str) -> Result<bool, Verdict> {
        let (pair, variables) = (self.pair, self.read_variables());
        let [before, after] = [0, 1].map(|side| &pair.sides[side].entry);
        let outputs = before.outputs.iter().zip(&after.outputs).enumerate().map(|(at, (output, other))| {
            ("output", &output.name, [output.value, other.value], [&results[0].outputs[at], &results[1].outputs[at]])
        });
        let variables =
            variables.iter().map(|(at, [a, b])| ("variable", &pair.variables[*at].0, pair.variables[*at].1, [a, b]));
        let all: Vec<_> = outputs.chain(variables).collect();
        let distances: Vec<_> = all.iter().map(|(.., [a, b])| Distance::between(a, b, pair.options.numerics)).collect();
        let errors = all.iter().zip(&distances);
        let errors =
            Vec::from_iter(errors.map(|((_, name, values, [a, _]), it)| pair.error_of(name, values[0], a, it)));
        let failed = (0..errors.len()).filter(|&at| !errors[at].passed);
        let worst = failed.rev().max_by(|&a, &b| errors[a].relative_error.total_cmp(&errors[b].relative_error));

        let evidence = Evidence::new(pair, feeds, results, &distances[..before.outputs.len()]);
        let looks_inside = !pair.options.outputs_only;
        self.summary.inner_tensors = self.summary.inner_tensors.max(if looks_inside { evidence.count() } else { 0 });
        // Lockstep starts a new session, which lacks the state from earlier runs.
        let can_repeat = self.age == 1 || !pair.has_state();
        let finding = if can_repeat && (looks_inside || worst.is_some()) {
            evidence.examine(worst.is_none())
        } else {
            Finding::Other
        };
        let common = |at: usize| [pair.common[0][at], pair.common[1][at]];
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
            (None, _) => {
                self.record(errors);
                return Ok(true);
            }
            (Some(at), _) => {
                let (kind, name, values, tensors) = all[at];
                let first = if let Finding::Mismatch(at, _) = finding { Some(at) } else { evidence.first_difference() };
                let how = difference(tensors, &distances[at], &errors[at]);
                let values = first.map(common).or((kind == "output").then_some(values));
                (format!("{place}, the {kind} {name:?} {how}"), values)
            }
        };
        let (node, divergence) = values.map(|values| divergence::describe(pair, values)).unzip();
        let mut verdict =
            Verdict::mismatch([problem].into_iter().chain(divergence).collect::<Vec<_>>().join(". "), node);
        let may_round = !pair.options.is_for_group
            && pair.tolerances.is_default()
            && pair.options.numerics != Numerics::Exact
            && !pair.has_state();
        if may_round && matches!(finding, Finding::Rounding) {
            if !self.repeats(0, feeds, &results[0]) {
                verdict = verdict.of_nondeterministic_model();
            } else if self.repeats(1, feeds, &results[1]) {
                self.rounding_only.push((verdict, errors));
                return Ok(false);
            }
        }
        self.record(errors);
        Err(verdict)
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

/// Describes the difference, as a phrase that follows the tensor's name.
pub(super) fn difference([a, b]: [&Tensor; 2], distance: &Distance, error: &OutputError) -> String {
    if (a.dtype(), a.shape()) != (b.dtype(), b.shape()) {
        return format!("was {} and is {}", tensor_type(a), tensor_type(b));
    }
    let mut index = vec![0; a.rank()];
    a.shape().iter().zip(&mut index).rev().fold(distance.at, |rest, (size, place)| {
        *place = rest % size;
        rest / size
    });
    let element = format!(
        "at {index:?} it was {} and is {}",
        element_formatter(a)(distance.at),
        element_formatter(b)(distance.at)
    );
    match distance.error.is_finite() && is_inexact(a.dtype()) {
        true => format!(
            "is off by {:.2e}, which is {:.2e} of its largest magnitude, where {:e} is allowed: {element}",
            error.absolute_error, error.relative_error, error.relative_tolerance
        ),
        false => format!("differs: {element}"),
    }
}
