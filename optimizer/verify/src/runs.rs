//! Performs all the runs for one entry point of two models.

use grapline_model::Format;
use grapline_support::human::{count, list};

use crate::{
    Verification, VerifyOptions, inline,
    pair::Pair,
    repeats::{Computation, Repeats},
    run::{Attempt, Engine, Entry, Feeds, Given, Inputs, Keys, inputs::ProgramShapes},
    steering::{self, Budget},
    tables::Tables,
    trial::{RoundingOnly, Trial},
    trials::Trials,
    verdict::Verdict,
};

/// Nested calls can take exponential time. This many ops take seconds in either engine.
const MAX_OPS_PER_RUN: u64 = 1 << 23;

/// In work, if no result is cached.
const LARGE_RUN: u64 = 1 << 24;

/// The result of comparing one entry point.
#[derive(Default)]
pub(super) struct Compared {
    pub summary: Verification,
    /// `None` if it passed.
    pub verdict: Option<Verdict>,
    /// The random inputs on which the models agreed.
    pub feeds: Vec<Feeds>,
    /// One run takes tens of milliseconds or more.
    pub is_large: bool,
    /// It was not run, since an earlier one computes the same.
    pub is_repeat: bool,
}

/// How much an entry point may cost.
pub(super) struct Effort<'a> {
    /// The budget for steered runs.
    pub steering_work: u64,
    /// It is a function other than a signature, of which a model has many. If it is large, it gets one run.
    pub is_minor: bool,
    /// The entry points that have passed already, if it may repeat one.
    pub repeats: Option<&'a mut Repeats>,
}

impl Effort<'_> {
    pub fn full(steering_work: u64) -> Self {
        Self { steering_work, is_minor: false, repeats: None }
    }
}

/// An error is a usage error, such as an input of the wrong shape.
pub(super) fn compare(
    entries: [Entry; 2],
    given: &Given,
    engine: &Engine,
    options: &VerifyOptions,
    effort: Effort,
) -> Result<Compared, String> {
    tracing::debug!("Comparing the outputs{}", entries[0].of_title());
    let sizes = entries.each_ref().map(|entry| inline::inlined_size(entry.model.program(), entry.roots()));
    if sizes.iter().any(|&size| size > MAX_OPS_PER_RUN) {
        let (title, most) = (entries[0].of_title(), count(MAX_OPS_PER_RUN));
        let problem = format!("a run{title} is too long: its nested calls execute more than {most} ops");
        return Ok(Compared { verdict: Some(Verdict::inconclusive(problem, Vec::new())), ..Compared::default() });
    }
    let inlines = !options.outputs_only && sizes.iter().all(|&size| size <= inline::MAX_SIZE);
    let copies = entries.each_ref().map(|entry| {
        let mut model = (inlines && !entry.model.program().functions().is_empty())
            .then(|| entry.model.single_graph(Format::Meta))?;
        inline::inline_calls(model.program_mut(), entry.roots()).then_some(model)
    });
    let inlined = [0, 1]
        .map(|side| Entry { model: copies[side].as_ref().unwrap_or(entries[side].model), ..entries[side].clone() });
    let computation = |side: usize| Computation::of(&inlined[side], &entries[0], engine, &options.run);
    let computations = (effort.repeats.is_some() && given.set_count() == 0)
        .then(|| Some([computation(0)?, computation(1)?]))
        .flatten();
    if let Some((summary, feeds)) =
        effort.repeats.as_ref().zip(computations.as_ref()).and_then(|(all, it)| all.find(it, &entries[0]))
    {
        return Ok(Compared { summary, feeds, is_repeat: true, ..Compared::default() });
    }
    let inlined = copies.iter().any(Option::is_some).then(|| Pair::new(inlined, engine, options)).transpose()?;
    let pair = Pair::new(entries, engine, options)?;

    let drawn_for = usize::from(options.draws_inputs_for_second);
    let mut inputs = Inputs::new(&pair.sides[drawn_for].entry, given, options.run.seed)?;
    inputs.aim_at_differences(&pair.sides[1 - drawn_for].entry);
    if given.set_count() == 0 || !inputs.generated().is_empty() {
        inputs.keys = Keys::of(&pair.sides, engine);
    }
    let mut trials = Trials::new(&pair, inlined.as_ref());
    trials.plain.summary.notes.extend(pair.sides[0].note());
    if pair.random_ops.count > 0 {
        trials.plain.summary.notes.push("random ops were made to produce the same numbers in both models".to_owned());
    }
    let verdict = run_all(&mut inputs, &mut trials, given.set_count(), &effort);
    let Trials { plain: Trial { mut summary, agreed, .. }, tracker, .. } = trials;
    match tracker {
        Some(tracker) => summary.coverage = tracker.coverage(&pair),
        None => summary.notes.push("coverage was not measured where only TensorFlow can run the model".to_owned()),
    }
    if let Some((repeats, computations)) = effort.repeats.zip(computations).filter(|_| verdict.is_ok()) {
        repeats.add(computations, &summary.outputs, &agreed);
    }
    let is_large = verdict.as_ref().is_ok_and(|&largest_run| largest_run > LARGE_RUN);
    let verdict = verdict.err().map(|verdict| verdict.allowing_for(&pair.random_ops));
    Ok(Compared { summary, verdict, feeds: agreed, is_large, is_repeat: false })
}

/// Returns the work of the largest random run.
fn run_all(inputs: &mut Inputs, trials: &mut Trials, given_sets: usize, effort: &Effort) -> Result<u64, Verdict> {
    let pair = trials.pair;
    let (entry, mut failures, mut seeds, mut random_work) = (&pair.sides[0].entry, Vec::new(), Vec::new(), 0);
    let runs = pair.options.runs.map_or_else(|| inputs.default_runs(), |runs| runs.get());
    let may_stop_early = effort.is_minor && pair.options.runs.is_none() && given_sets == 0;
    let (mut largest_run, mut is_enough) = (0, false);
    pair.engine.built_in.take_largest_run();
    for run in 0..runs {
        if is_enough {
            break;
        }
        let mut seed = None;
        let attempt = inputs.attempt(run, |feeds| {
            let start = trials.work();
            let (attempt, observation) = trials.run_random(feeds, run + 1)?;
            if observation.ran && (seed.is_none() || matches!(attempt, Attempt::Ran)) {
                seed = Some((feeds.clone(), observation, trials.work().saturating_sub(start)));
            }
            Ok(attempt)
        })?;
        if let Some((feeds, observation, work)) = seed {
            largest_run = pair.engine.built_in.take_largest_run().max(largest_run);
            is_enough = may_stop_early && trials.plain.summary.runs > 0 && largest_run > LARGE_RUN;
            random_work += work;
            seeds.push((feeds, observation));
        }
        if let Attempt::Stopped(stop) = attempt {
            let stop = stop.with_advice(!inputs.generated().is_empty());
            let through = entry.title().map(|title| format!(" through {title}")).unwrap_or_default();
            let verdict = Verdict::inconclusive(format!("the first model cannot be run{through}: {stop}"), stop.ops());
            // If a whole search has failed, another would too.
            if failures.len() == run && run + 1 >= given_sets || !stop.depends_on_inputs() {
                return Err(verdict);
            }
            let place = format!("in run {}{}", run + 1, entry.of_title());
            failures.push((format!("nothing was compared {place}, since in the first model {stop}"), verdict));
        }
    }
    let trial = &mut trials.plain;
    if trial.summary.runs == 0 && !trial.rounding_only.is_empty() && trial.rounding_only.iter().all(|it| it.is_slight) {
        trial.accept_rounding();
    }
    if let Some(RoundingOnly { mut verdict, errors, .. }) = trial.rounding_only.pop_if(|_| trial.summary.runs == 0) {
        trial.record(errors);
        verdict.problem.push_str(
            ". No step differs by more than rounding, which this model magnifies in every run; allow for that with \
             --rtol, or optimize with --numerics exact",
        );
        return Err(verdict);
    } else if let Some((_, verdict)) = failures.first().filter(|_| seeds.is_empty()) {
        return Err(verdict.clone());
    }
    let ran_count = seeds.len() as u32;
    if !pair.options.is_lossy && !is_enough {
        // Until some run has given a result, only steering can avoid an inconclusive outcome.
        let work = if trials.plain.summary.runs == 0 {
            8 * effort.steering_work.max(random_work)
        } else {
            effort.steering_work
        };
        tracing::debug!("Steering");
        steering::steer(trials, inputs, seeds, Budget { work, random_work, largest_run })?;
    }
    let tracker = trials
        .tracker
        .as_ref()
        .filter(|_| !pair.options.outputs_only && pair.tolerances.is_default() && !pair.options.is_lossy);
    if let Some(problem) = tracker.and_then(|tracker| Tables::difference(&tracker.tables)) {
        return Err(Verdict::mismatch(problem, None));
    }
    let trial = &mut trials.plain;
    let blank = blank_outputs(trial);
    if trial.summary.runs == 0 {
        if !trial.has_evidence && (trial.all_nan.is_some() || !blank.is_empty()) {
            return Err(without_evidence(trial, &blank));
        }
        trial.summary.runs = ran_count;
    }
    let notes = &mut trial.summary.notes;
    if runs < given_sets {
        notes.push(format!("only the first {runs} of the {given_sets} sets of inputs were run"));
    }
    notes.extend(failures.into_iter().map(|(note, _)| note));
    notes.extend(
        inputs.one_sided().map(|(name, truth)| format!("{name:?} was {truth} in every random run that counts")),
    );
    if !trial.rounding_only.is_empty() {
        notes.push(format!(
            "{} of the runs{} did not count: no step differs by more than rounding, but the model magnifies that past the \
             tolerance",
            trial.rounding_only.len(),
            entry.of_title()
        ));
    }
    let compared =
        |names| format!("no run gave anything but NaN or an empty tensor for {names}, so no value was compared there");
    notes.extend(list(&blank, 4).map(compared));
    Ok(largest_run)
}

/// The quoted names of the outputs that had no number in any run, except those that are empty for every input.
fn blank_outputs(trial: &Trial) -> Vec<String> {
    let entry = &trial.pair.sides[0].entry;
    let shapes = std::cell::LazyCell::new(|| ProgramShapes::of(entry.model.program()));
    let blank = entry.outputs.iter().zip(&trial.has_numbers).filter(|(_, has)| !**has).map(|(output, _)| output);
    let blank = blank.filter(|output| !shapes.shape_of(Some(output.value)).is_some_and(|sizes| sizes.contains(&0)));
    blank.map(|output| format!("{:?}", output.name)).collect()
}

fn without_evidence(trial: &Trial, blank: &[String]) -> Verdict {
    const FIX: &str = "give inputs that suit the model with --inputs";
    let (pair, entry) = (trial.pair, &trial.pair.sides[0].entry);
    let Some(feeds) = &trial.all_nan else {
        let (title, names) = (entry.of_title(), list(blank, 4).unwrap_or_default());
        return Verdict::inconclusive(format!("every run{title} gave an empty tensor for {names}; {FIX}"), Vec::new());
    };
    let source = pair.sides[0].source_of_nans(pair.engine, feeds).map(|id| &entry.graph()[id]);
    let from = source.map(|node| format!(", from the {} {:?} on", node.op_name(), node.name())).unwrap_or_default();
    let problem = format!("all the outputs{} are NaN{from}; {FIX}", entry.of_title());
    Verdict::inconclusive(problem, source.iter().map(|node| node.op_name().to_owned()).collect())
}
