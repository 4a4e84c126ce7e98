//! Compares two models: their interfaces, what they compute, and how fast.

mod bench;
mod budget;
mod coverage;
mod deployed;
mod distance;
mod divergence;
mod elements;
mod gradients;
mod groups;
mod inline;
mod interface;
mod intermediates;
mod kept;
mod loading;
mod objects;
mod options;
mod pair;
mod random_ops;
mod repeats;
mod result;
mod rounding;
pub mod rule_check;
pub mod run;
mod runs;
mod sequence;
mod steering;
mod surgery;
mod tables;
mod tolerance;
mod trial;
mod trials;
mod vendor_ops;
mod verdict;
pub mod warm_up;

use std::num::NonZero;

use grapline_model::{Format, Model};
use grapline_support::human::{counted, list};

use self::{
    repeats::Repeats,
    runs::{Compared, Effort},
    sequence::Call,
    verdict::Verdict,
};
use crate::run::{Engine, Entry, Given, RunFailure, entries_of, entry::tensor_named, protocol::Settings};

pub use self::{
    bench::{BenchInput, BenchOptions, Benchmark, Figure, Latency, Measurement, OpTime, Speedup, bench},
    budget::{Accuracy, Budget, FloatLayer, PrecisionReport},
    coverage::{Coverage, Side},
    options::VerifyOptions,
    result::{Outcome, OutputError, Verification},
    run::{RunError, RunOptions},
};

/// The work of all the steered runs of a meta graph's signatures: about a quarter of a second.
const STEERING_WORK: u64 = 1 << 28;

/// Compares models with each other, in one engine and on the same inputs.
pub struct Verifier {
    options: VerifyOptions,
    given: Given,
    engine: Result<Engine, RunFailure>,
}

/// One meta graph of each model.
struct Matched<'m> {
    models: [&'m Model; 2],
    pairs: Vec<[Entry<'m>; 2]>,
    /// For each pair, whether the second entry needs no placeholder besides its inputs.
    is_complete: Vec<bool>,
}

/// A snapshot of one meta graph after a pass.
pub struct Stage {
    pass: String,
    model: Model,
}

impl Stage {
    /// One for each graph of a model that is to be written in `format`.
    pub fn of(pass: &str, model: &Model, format: Format) -> Vec<Self> {
        model.graphs().map(|graph| Self { pass: pass.to_owned(), model: graph.single_graph(format) }).collect()
    }
}

impl Verifier {
    /// Reads the inputs, and starts the engine.
    pub fn new(options: VerifyOptions) -> Result<Self, RunError> {
        let given = Given::read(&options.run.inputs)?;
        Ok(Self { given, engine: Engine::start(&options.run, Settings::NoRewrites)?, options })
    }

    /// Checks whether `after` can replace `before`. A model that cannot be run is an [`Outcome`], not an error.
    pub fn compare(&self, before: &Model, after: &Model) -> Result<Verification, RunError> {
        let mut all = self.nothing_compared();
        let [before, after] = [before, after].map(|model| vendor_ops::runnable(model, &self.options, &mut all));
        self.compare_graphs(&before, &after, &mut all)?;
        if all.outcome == Outcome::Passed && !self.options.is_lossy {
            all.coverage.count();
        } else {
            all.coverage = Coverage::default();
        }
        Ok(all)
    }

    fn nothing_compared(&self) -> Verification {
        let engine = self.engine.as_ref().map_or_else(|_| "TensorFlow".to_owned(), Engine::name);
        Verification { outcome: Outcome::Passed, engine, seed: self.options.run.seed, ..Default::default() }
    }

    fn compare_graphs(&self, before: &Model, after: &Model, all: &mut Verification) -> Result<(), RunError> {
        let mut graphs = Vec::new();
        // No engine is needed to find that the interfaces differ, or that the second model does not load.
        for graph in before.graphs() {
            match self.match_up(graph, after, &mut all.notes)? {
                Ok(matched) => graphs.push(matched),
                Err(verdict) => {
                    all.conclude(Err(verdict));
                    return Ok(());
                }
            }
        }
        let engine = match &self.engine {
            Ok(engine) => engine,
            Err(stop) => {
                all.conclude(Err(Verdict::inconclusive(stop.to_string(), Vec::new())));
                return Ok(());
            }
        };
        for matched in graphs {
            if all.outcome != Outcome::Mismatch {
                self.compare_graph(matched, before, engine, all)?;
            }
        }
        Ok(())
    }

    /// The outer error is a usage error.
    fn match_up<'m>(
        &self,
        graph: &'m Model,
        after: &'m Model,
        notes: &mut Vec<String>,
    ) -> Result<Result<Matched<'m>, Verdict>, String> {
        let other = match interface::graph_for(graph, after) {
            Ok(other) => other,
            Err(problem) => return Ok(Err(Verdict::of_interfaces(&problem))),
        };
        let entries = self.entries(graph, other, notes)?.into_iter();
        let pairs: Result<Vec<_>, _> =
            entries.map(|it| interface::entry_for(&it, other).map(|found| [it, found])).collect();
        let matched = pairs.and_then(|pairs| {
            Ok(Matched { models: [graph, other], is_complete: interface::check_inputs(&pairs)?, pairs })
        });
        Ok(matched
            .map_err(|problem| Verdict::of_interfaces(&problem))
            .and_then(|it| loading::check(it.models).map(|()| it)))
    }

    /// The requests add to the made-up inputs, which vary more. They also settle a comparison that those could not.
    fn compare_on_warm_up(
        &self,
        source: &Model,
        entries: &[Entry; 2],
        engine: &Engine,
        (summary, verdict): (&mut Verification, &mut Option<Verdict>),
    ) {
        const MAX_REQUESTS: usize = 8;
        let Some(given) =
            (self.given.set_count() == 0).then(|| warm_up::inputs_for(source, &entries[0], MAX_REQUESTS)).flatten()
        else {
            return;
        };
        let options = VerifyOptions { runs: NonZero::new(given.set_count()), ..self.options.clone() };
        let Ok(real) = runs::compare(entries.clone(), &given, engine, &options, Effort::full(0)) else { return };
        if let Some(Verdict { outcome: Outcome::Inconclusive, problem, .. }) = &real.verdict {
            return summary
                .note(format!("nothing was compared on the warm-up requests{}: {problem}", entries[0].of_title()));
        } else if verdict.is_some() || real.verdict.is_some() {
            (*summary, *verdict) = (real.summary, real.verdict);
        } else {
            summary.runs += real.summary.runs;
            for (own, other) in summary.outputs.iter_mut().zip(real.summary.outputs) {
                if own.name == other.name && other.relative_error > own.relative_error {
                    *own = other;
                }
            }
        }
        summary.note(format!(
            "the inputs{} include {}",
            entries[0].of_title(),
            counted(given.set_count() as u64, "warm-up request")
        ));
    }

    /// `source` is the whole of the first model.
    fn compare_graph(
        &self,
        matched: Matched,
        source: &Model,
        engine: &Engine,
        all: &mut Verification,
    ) -> Result<(), RunError> {
        let Matched { models, pairs, is_complete } = matched;
        let (mut calls, passed) = (Vec::new(), self.compare_in_groups(&pairs, &is_complete, engine));
        let steering_work = STEERING_WORK / pairs.len().max(1) as u64;
        let (mut repeats, may_repeat) = (Repeats::default(), pairs.len() > 1 || models[0].object_graph().is_some());
        for (entries, passed) in pairs.into_iter().zip(passed) {
            let effort = Effort { repeats: may_repeat.then_some(&mut repeats), ..Effort::full(steering_work) };
            let alone = || runs::compare(entries.clone(), &self.given, engine, &self.options, effort);
            match passed.map_or_else(alone, Ok) {
                Ok(Compared { verdict: Some(Verdict { outcome: Outcome::Inconclusive, problem, .. }), .. })
                | Err(problem)
                    if entries[0].is_optional =>
                {
                    all.note(format!("{} not compared: {problem}", kept::subject(&entries[0])));
                }
                compared => {
                    let Compared { mut summary, mut verdict, feeds, .. } = compared?;
                    if verdict.as_ref().is_none_or(|it| it.outcome != Outcome::Mismatch) {
                        self.compare_on_warm_up(source, &entries, engine, (&mut summary, &mut verdict));
                    }
                    calls.extend((verdict.is_none() && !entries[0].is_optional).then_some(Call { entries, feeds }));
                    all.absorb(summary);
                    all.conclude(verdict.map_or(Ok(()), Err));
                }
            }
            if all.outcome == Outcome::Mismatch {
                return Ok(());
            }
        }
        all.conclude(sequence::compare(&calls, false, engine, &self.options)?);
        if all.outcome != Outcome::Mismatch {
            self.compare_objects(models, engine, &mut repeats, all)?;
        }
        if all.outcome == Outcome::Passed && !self.options.is_lossy {
            deployed::compare(&calls, engine, &self.options, all)?;
        }
        if all.outcome == Outcome::Passed && !self.options.is_lossy {
            gradients::compare(models, &calls, &self.options, all);
        }
        Ok(())
    }

    /// After a comparison that `passed`, measures the error of the same model with `quantized` weights. The error is
    /// noted, and is a mismatch only past a tolerance that the user gave.
    #[doc(hidden)]
    pub fn measure_loss(
        &mut self,
        before: &Model,
        quantized: &Model,
        mut passed: Verification,
    ) -> Result<Verification, RunError> {
        let lossy = VerifyOptions { outputs_only: true, is_lossy: true, ..self.options.clone() };
        let strict = std::mem::replace(&mut self.options, lossy);
        let measured = self.compare(before, quantized);
        self.options = strict;
        let measured = measured?;
        if measured.outcome != Outcome::Passed {
            return Ok(measured);
        }
        let worst = measured.outputs.iter().max_by(|a, b| a.relative_error.total_cmp(&b.relative_error));
        passed.notes.extend(worst.map(|OutputError { name, relative_error, .. }| {
            format!(
                "that is before the weights lose precision; after, {name:?} is off by up to {relative_error:.1e} of its \
                 largest magnitude, which --rtol can limit"
            )
        }));
        Ok(passed)
    }

    /// Bisects `stages`, which are in order, for the first pass whose result no longer matches `before`.
    #[doc(hidden)]
    pub fn culprit<'s>(&self, before: &Model, stages: &'s [Stage]) -> Option<&'s str> {
        let is_only = before.graphs().count() == 1;
        before.graphs().find_map(|graph| {
            let graph = graph.single_graph(Format::Meta);
            let own = Vec::from_iter(stages.iter().filter(|stage| is_only || stage.model.tags() == graph.tags()));
            let differs =
                |stage: &Stage| self.compare(&graph, &stage.model).is_ok_and(|it| it.outcome == Outcome::Mismatch);

            own.get(own.partition_point(|stage| !differs(stage))).map(|stage| stage.pass.as_str())
        })
    }

    /// The entry points of `graph` that `other` should have too.
    fn entries<'m>(&self, graph: &'m Model, other: &Model, notes: &mut Vec<String>) -> Result<Vec<Entry<'m>>, String> {
        if self.has_only_objects(graph) {
            return Ok(Vec::new());
        }
        let is_available = |name: &str| tensor_named(&other.program().graph, name).is_some();
        let (mut entries, may_be_fed) = entries_of(graph, &self.options.run, is_available)?;
        if other.meta.is_none() && entries.len() > 1 {
            let one =
                entries.iter().position(|it| it.signature.is_none()).or(entries.iter().position(Entry::is_default));
            let keys = graph.signature_keys();
            let one =
                one.ok_or_else(|| format!("a GraphDef holds one signature; choose among {keys:?} with --signature"))?;
            entries = vec![entries.swap_remove(one)];
        }
        let others = kept::entries(graph, other, &entries, &self.options.run, notes);
        entries.extend(others);
        if entries.iter().all(|entry| entry.signature.is_none()) && !self.options.run.interface.has_fetches() {
            let outputs = entries.iter().flat_map(|entry| entry.outputs.iter().chain(&entry.targets));
            let names = list(&Vec::from_iter(outputs.map(|endpoint| format!("{:?}", endpoint.name))), 4);
            notes.extend(names.map(|names| format!("with no --fetch, the outputs that were compared are {names}")));
        }
        self.given.complete(&mut entries, &may_be_fed)?;
        Ok(entries)
    }
}
