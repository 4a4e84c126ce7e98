//! Runs a model on given or generated inputs, in the built-in engine or in TensorFlow.

pub(crate) mod arrays;
pub(crate) mod call_objects;
mod engine;
pub(crate) mod entry;
pub(crate) mod inputs;
pub(crate) mod numbers;
mod options;
mod prepared;
pub(crate) mod print;
mod startup;
pub(crate) mod state;

use std::convert::Infallible;

use grapline_ir::{Tensor, Value};
use grapline_model::{Interface, Model};

use self::entry::{MissingTensor, guessed_entry, named_entry, signature_entries};

pub use self::{
    arrays::ArrayFile,
    engine::protocol,
    options::{RunError, RunOptions},
    print::{tensor_text, tensor_type},
};
pub(crate) use self::{
    engine::{Cause, Computed, Engine, Probe, RaisedError, RunFailure, Session, TensorFlow},
    entry::{Endpoint, Entry},
    inputs::{Attempt, Given, Inputs, Keys},
    prepared::{Feeds, Prepared},
    startup::Step,
};

/// The inputs and outputs of one run, by name.
#[derive(Debug, Default)]
pub struct Ran {
    pub engine: String,
    pub inputs: Vec<(String, Tensor)>,
    pub outputs: Vec<(String, Tensor)>,
    pub notes: Vec<String>,
}

/// Runs the fetches, or else the default signature, or else the guessed outputs.
pub fn run(model: &Model, options: &RunOptions) -> Result<Ran, RunError> {
    let unrunnable = |stop: RunFailure| RunError::Unrunnable(format!("the model cannot be run: {stop}"));
    let given = Given::read(&options.inputs)?;
    if given.set_count() > 1 {
        return Err(RunError::Usage("a run takes one .npz file; put all its inputs in that".to_owned()));
    }
    let mut entries = [only_entry(model, options)?];
    given.complete(&mut entries, &[])?;
    let [entry] = entries;
    let engine = Engine::start(options, protocol::Settings::NoRewrites)?.map_err(unrunnable)?;
    run_entry(entry, given, options, &engine)?.map_err(unrunnable)
}

/// Runs on the first set of `given`. The outer error is a usage error.
pub(crate) fn run_entry(
    entry: Entry,
    mut given: Given,
    options: &RunOptions,
    engine: &Engine,
) -> Result<Result<Ran, RunFailure>, String> {
    given.add_defaults(&entry);
    let model = entry.model;
    let prepared = Prepared::new(entry, model, options, &engine.restored)?;
    let mut inputs = Inputs::new(&prepared.entry, &given, options.seed)?;
    let is_stateful = state::writes_state(&prepared.program, prepared.entry.roots());
    let (mut session, mut last) = (None, None::<(Feeds, _)>);
    let Ok(attempt) = inputs.attempt::<Infallible>(0, |feeds| {
        let loaded = session.take().map_or_else(|| prepared.open(engine).map_err(RunFailure::at_start), Ok);
        let computed = loaded.and_then(|it| session.insert(it).run(&prepared.step(feeds), &prepared.fetches(), &[]));
        // One attempt's state must not affect the next.
        session.take_if(|_| is_stateful);
        let attempt =
            computed.as_ref().map_or_else(|stop| Attempt::Stopped(stop.clone()), |it| Attempt::of(&it.outputs));
        if let (Ok(computed), true) = (computed, last.is_none() || matches!(attempt, Attempt::Ran)) {
            last = Some((feeds.clone(), computed.outputs));
        }
        Ok(attempt)
    });
    let (feeds, outputs) = match (last, attempt) {
        (Some(last), _) => last,
        (None, Attempt::Stopped(stop)) => return Ok(Err(stop.with_advice(!inputs.generated().is_empty()))),
        (None, _) => unreachable!("a run that was not stopped has outputs"),
    };
    let entry = &prepared.entry;
    let generated = Some(inputs.generated()).filter(|names| !names.is_empty());
    let generated = generated.map(|names| format!("{names:?} had random values, from the seed {}", options.seed));
    let names = |endpoints: &[Endpoint]| Vec::from_iter(endpoints.iter().map(|it| it.name.clone())).into_iter();
    Ok(Ok(Ran {
        engine: engine.name(),
        inputs: names(&entry.inputs).zip(feeds).filter_map(|(name, tensor)| Some((name, tensor?))).collect(),
        outputs: names(&entry.outputs).zip(outputs).collect(),
        notes: prepared.note().into_iter().chain(generated).collect(),
    }))
}

pub(crate) fn only_entry<'m>(model: &'m Model, options: &RunOptions) -> Result<Entry<'m>, String> {
    if model.graphs().count() > 1 {
        let tags = Vec::from_iter(model.graphs().map(|graph| graph.tags().join(",")));
        return Err(format!("the model has several graphs; choose among {tags:?} with --tags"));
    }
    let (mut entries, _) = entries_of(model, options, |_| true)?;
    let chosen =
        entries.iter().position(|entry| entry.signature.is_none()).or(entries.iter().position(Entry::is_default));
    match chosen.or((entries.len() == 1).then_some(0)) {
        Some(at) => {
            // Fetched tensors can be fed by the keys of the one signature too.
            let keyed = entries.iter().find(|entry| entry.is_default()).unwrap_or(&entries[0]).inputs.clone();
            let mut entry = entries.swap_remove(at);
            if entry.signature.is_none() {
                let is_needed = entry.needed(&[]);
                entry.inputs.extend(keyed.into_iter().filter(|input| is_needed[input.value.node.index()]));
            }
            Ok(entry)
        }
        None => Err(format!("choose among the signatures {:?} with --signature", model.signature_keys())),
    }
}

/// The entries for a meta graph's signatures and then for the fetches. Without either, the guessed outputs that are
/// available. Also returns the tensors that may be fed.
pub(crate) fn entries_of<'m>(
    model: &'m Model,
    options: &RunOptions,
    is_available: impl Fn(&str) -> bool,
) -> Result<(Vec<Entry<'m>>, Vec<Value>), String> {
    let (named, feeds) = named_entry(model, &options.interface).map_err(|error| error.to_string())?;
    let initializers = named_entry(model, &Interface::default().fetch(&options.initializers));
    initializers.map_err(|error| error.with_verb("run").to_string())?;
    let missing = |MissingTensor { signature: key, name }| {
        format!("the signature {key:?} names {name:?}, which the graph lacks; choose another with --signature")
    };
    let mut entries = signature_entries(model).into_iter().collect::<Result<Vec<_>, _>>().map_err(missing)?;
    entries.extend(named);
    if entries.is_empty() {
        let guessed = Some(guessed_entry(model, is_available)).filter(|entry| !entry.outputs.is_empty());
        entries.push(guessed.ok_or("nothing in the model looks like an output; name one with --fetch")?);
    }
    Ok((entries, feeds))
}
