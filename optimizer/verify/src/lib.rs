//! Compares two models: their interfaces, and what they compute.

mod distance;
mod divergence;
mod groups;
mod inline;
mod interface;
mod intermediates;
mod objects;
mod options;
mod pair;
mod random_ops;
mod result;
pub mod run;
mod runs;
mod sequence;
mod trial;
mod verdict;

use grapline_model::{Format, Model};
use grapline_support::human::list;

use self::{pair::Pair, runs::Compared, sequence::Call, verdict::Verdict};
use crate::run::{Engine, Entry, Given, RunFailure, entries_of, entry::tensor_named};

pub use self::{
    options::VerifyOptions,
    result::{Outcome, OutputError, Verification},
    run::{RunError, RunOptions},
};

/// Compares models with each other, in one engine and on the same inputs.
pub struct Verifier {
    options: VerifyOptions,
    given: Given,
    engine: Result<Engine, RunFailure>,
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
        Ok(Self { given: Given::read(&options.run.inputs)?, engine: Engine::start(&options.run)?, options })
    }

    /// Checks whether `after` can replace `before`. A model that cannot be run is an [`Outcome`], not an error.
    pub fn compare(&self, before: &Model, after: &Model) -> Result<Verification, RunError> {
        let engine = self.engine.as_ref().map_or_else(|_| "TensorFlow".to_owned(), Engine::name);
        let mut all =
            Verification { outcome: Outcome::Passed, engine, seed: self.options.run.seed, ..Default::default() };
        let mut graphs = Vec::new();
        // No engine is needed to find that the interfaces differ.
        for graph in before.graphs() {
            let other = match interface::graph_for(graph, after) {
                Ok(other) => other,
                Err(problem) => return Ok(all.with(Verdict::of_interfaces(&problem))),
            };
            let mut pairs = Vec::new();
            for entry in self.entries(graph, other, &mut all.notes)? {
                match interface::entry_for(&entry, other) {
                    Ok(other) => pairs.push([entry, other]),
                    Err(problem) => return Ok(all.with(Verdict::of_interfaces(&problem))),
                }
            }
            match interface::check_inputs(&pairs) {
                Ok(is_complete) => graphs.push(([graph, other], pairs, is_complete)),
                Err(problem) => return Ok(all.with(Verdict::of_interfaces(&problem))),
            }
        }
        let engine = match &self.engine {
            Ok(engine) => engine,
            Err(stop) => return Ok(all.with(Verdict::inconclusive(stop.to_string(), Vec::new()))),
        };
        for (models, pairs, is_complete) in graphs {
            let (mut calls, passed) = (Vec::new(), self.compare_in_groups(&pairs, &is_complete, engine));
            for (entries, passed) in pairs.into_iter().zip(passed) {
                let alone = || compare_entries(entries.clone(), &self.given, engine, &self.options);
                let (summary, verdict, feeds) = passed.map_or_else(alone, Ok)?;
                calls.extend(verdict.is_ok().then_some(Call { entries, feeds }));
                all.absorb(summary);
                all.conclude(verdict);
                if all.outcome == Outcome::Mismatch {
                    return Ok(all);
                }
            }
            all.conclude(sequence::compare(&calls, engine, &self.options)?);
            if all.outcome != Outcome::Mismatch {
                self.compare_objects(models, engine, &mut all)?;
            }
            if all.outcome == Outcome::Mismatch {
                break;
            }
        }
        Ok(all)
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
        if let [only] = &entries[..]
            && only.signature.is_none()
            && !self.options.run.interface.has_fetches()
        {
            let names = list(&Vec::from_iter(only.outputs.iter().map(|endpoint| format!("{:?}", endpoint.name))), 4);
            notes.extend(names.map(|names| format!("with no --fetch, the outputs that were compared are {names}")));
        }
        self.given.complete(&mut entries, &may_be_fed)?;
        Ok(entries)
    }
}

/// Runs the models as they are. If they agree, runs them again with calls inlined, to compare the tensors inside.
fn compare_entries(
    entries: [Entry; 2],
    given: &Given,
    engine: &Engine,
    options: &VerifyOptions,
) -> Result<Compared, String> {
    let (mut summary, verdict, feeds) = runs::compare(&Pair::new(entries.clone(), engine, options)?, given)?;
    let has_calls = entries.iter().any(|entry| !entry.model.program().functions().is_empty());
    if verdict.is_err() || options.outputs_only || !has_calls {
        return Ok((summary, verdict, feeds));
    }
    let mut models = [0, 1].map(|side| entries[side].model.single_graph(Format::Meta));
    if [0, 1].map(|side| inline::inline_calls(models[side].program_mut(), entries[side].roots())) == [false; 2] {
        return Ok((summary, verdict, feeds));
    }
    let inlined = [0, 1].map(|side| Entry { model: &models[side], ..entries[side].clone() });
    let (inner, verdict, _) = runs::compare(&Pair::new(inlined, engine, options)?, given)?;
    summary.inner_tensors = summary.inner_tensors.max(inner.inner_tensors);
    let counts = |verdict: &Verdict| verdict.outcome == Outcome::Mismatch || options.is_for_group;
    Ok((summary, verdict.err().filter(counts).map_or(Ok(()), Err), feeds))
}

impl Verification {
    /// Adds the results of one entry point.
    fn absorb(&mut self, summary: Self) {
        (self.runs, self.inner_tensors) = (self.runs + summary.runs, self.inner_tensors + summary.inner_tensors);
        self.outputs.extend(summary.outputs);
        summary.notes.into_iter().for_each(|note| self.note(note));
    }

    fn note(&mut self, note: String) {
        self.notes.extend(Some(note).filter(|it| !self.notes.contains(it)));
    }

    /// Keeps the first problem, except that a mismatch replaces an inconclusive outcome.
    fn conclude(&mut self, verdict: Result<(), Verdict>) {
        let is_new = |it: &Verdict| self.outcome == Outcome::Passed || it.outcome == Outcome::Mismatch;
        if let Some(verdict) = verdict.err().filter(is_new) {
            *self = std::mem::take(self).with(verdict);
        }
    }

    fn with(self, Verdict { outcome, problem, node, ops }: Verdict) -> Self {
        Self { outcome, problem: Some(problem), first_difference: node, blamed_ops: ops, ..self }
    }
}
