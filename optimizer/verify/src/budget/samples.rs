//! The inputs on which an error is measured, with a model's `float32` results.

use std::convert::Infallible;

use grapline_execute::Observer;
use grapline_ir::{Program, Tensor};
use grapline_model::Model;

use super::{Accuracy, accuracy::Tally};
use crate::run::{
    Attempt, Engine, Feeds, Given, Inputs, Prepared, Probe, RunError, RunFailure, RunOptions, entries_of,
};
use crate::{random_ops::make_repeatable, warm_up};

/// For all the signatures together.
const MADE_UP_RUNS: usize = 12;

/// One signature's.
pub(super) struct Samples<'m> {
    pub prepared: Prepared<'m>,
    runs: Vec<(Feeds, Vec<Tensor>)>,
    pub made_up: Vec<String>,
}

impl<'m> Samples<'m> {
    /// For each signature of one meta graph, and for the fetches. The `observer` sees the runs that are kept.
    pub fn of(
        model: &'m Model,
        options: &RunOptions,
        engine: &Engine,
        observer: &mut dyn Observer,
    ) -> Result<Vec<Self>, RunError> {
        let given = Given::read(&options.inputs)?;
        let (mut entries, may_be_fed) = entries_of(model, options, |_| true)?;
        given.complete(&mut entries, &may_be_fed)?;
        let (mut all, count) = (Vec::new(), MADE_UP_RUNS.div_ceil(entries.len().max(1)).max(2));
        for entry in entries.into_iter().filter(|entry| !entry.outputs.is_empty()) {
            let prepared = Prepared::new(entry, model, options, &engine.restored)?;
            let requests =
                (given.set_count() == 0).then(|| warm_up::inputs_for(model, &prepared.entry, count)).flatten();
            let real = requests.and_then(|it| valid_inputs(&prepared, &it, options.seed, count, engine).ok());
            // A model often has a single request, of zeros, so made-up inputs fill the count.
            let (sets, made_up) = match real {
                Some((sets, made_up)) if sets.len() >= count => (sets, made_up),
                Some((sets, _)) => {
                    let (more, made_up) =
                        valid_inputs(&prepared, &given, options.seed, count - sets.len(), engine).unwrap_or_default();
                    ([sets, more].concat(), made_up)
                }
                None => valid_inputs(&prepared, &given, options.seed, count, engine)?,
            };
            let mut samples = Self { prepared, runs: sets.into_iter().map(|it| (it, Vec::new())).collect(), made_up };
            samples.compute_results(engine, observer)?;
            all.push(samples);
        }
        Ok(all)
    }

    /// Gives the random ops of both models the same numbers. The built-in engine does so by itself.
    pub fn pin_random_ops(&mut self, other: &mut Prepared, engine: &Engine, seed: u64) -> Result<(), RunError> {
        let [own, others] = [&self.prepared, other].map(|side| side.program.graph.fan_in(side.entry.roots()));
        let programs = [&mut self.prepared.program, &mut other.program];
        if make_repeatable(programs, [&own, &others], seed).count > 0 {
            self.compute_results(engine, &mut ())?;
        }
        Ok(())
    }

    fn compute_results(&mut self, engine: &Engine, observer: &mut dyn Observer) -> Result<(), RunError> {
        let results = self.results(&self.prepared, &self.prepared.program, engine, observer, usize::MAX);
        self.runs.iter_mut().zip(results.map_err(unrunnable)?).for_each(|(run, outputs)| run.1 = outputs);
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.runs.len()
    }

    fn results(
        &self,
        prepared: &Prepared,
        program: &Program,
        engine: &Engine,
        observer: &mut dyn Observer,
        max_runs: usize,
    ) -> Result<Vec<Vec<Tensor>>, RunFailure> {
        let (mut session, fetches) = (engine.open(program, &prepared.startup)?, prepared.fetches());
        let run = |(feeds, _): &(Feeds, _)| {
            Ok(session.run_probed(&prepared.step(feeds), &fetches, &[], Probe { observer, max_work: None })?.outputs)
        };
        self.runs.iter().take(max_runs).map(run).collect()
    }

    /// `program` is that of `prepared`, or an edited copy. If it raises an error, its own error is infinite.
    pub fn accuracy(
        &self,
        prepared: &Prepared,
        program: &Program,
        engine: &Engine,
        max_runs: usize,
    ) -> Result<Accuracy, RunError> {
        let outputs = &self.prepared.entry.outputs;
        let results = match self.results(prepared, program, engine, &mut (), max_runs) {
            Err(RunFailure::Raised(_)) => {
                return Ok(Accuracy { error: f64::INFINITY, ..Tally::default().accuracy(&outputs[0].name) });
            }
            results => results.map_err(unrunnable)?,
        };
        let each = outputs.iter().enumerate().map(|(at, output)| {
            let mut tally = Tally::default();
            self.runs.iter().zip(&results).for_each(|((_, want), got)| tally.add(&want[at], &got[at]));
            tally.accuracy(&output.name)
        });
        Ok(each.reduce(Accuracy::worst).expect("the entry has an output"))
    }
}

fn unrunnable(stop: RunFailure) -> RunError {
    RunError::Unrunnable(stop.to_string())
}

/// Each given set, or else made-up ones, and the names of the inputs that were made up.
fn valid_inputs(
    prepared: &Prepared,
    given: &Given,
    seed: u64,
    count: usize,
    engine: &Engine,
) -> Result<(Vec<Feeds>, Vec<String>), RunError> {
    let (mut inputs, mut sets) = (Inputs::new(&prepared.entry, given, seed)?, Vec::new());
    inputs.aim_at_outliers();
    let made_up = Vec::from_iter(inputs.generated().into_iter().map(str::to_owned));
    let mut session = engine.open(&prepared.program, &prepared.startup).map_err(unrunnable)?;
    for run in 0..if given.set_count() > 0 { given.set_count() } else { count } {
        // Of the styles of made-up values, the widest is like no real input.
        let run = if given.set_count() > 0 { run } else { run / 2 * 3 + run % 2 };
        let Ok(attempt) = inputs.attempt::<Infallible>(run, |feeds| {
            let computed = session.run(&prepared.step(feeds), &prepared.fetches(), &[]);
            let attempt = computed.map_or_else(Attempt::Stopped, |it| Attempt::of(&it.outputs));
            sets.extend(matches!(attempt, Attempt::Ran).then(|| feeds.clone()));
            Ok(attempt)
        });
        if let Attempt::Stopped(stop) = attempt
            && (sets.is_empty() || made_up.is_empty())
        {
            return Err(unrunnable(stop.with_advice(!made_up.is_empty())));
        }
    }
    if sets.is_empty() {
        return Err(RunError::Unrunnable("its outputs are empty or NaN; give real inputs with --inputs".to_owned()));
    }
    Ok((sets, made_up))
}
