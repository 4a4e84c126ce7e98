//! Reports which variables are frozen, and rejects a model that would not work once frozen.

use grapline_ir::{Graph, PartialShape, Program};
use grapline_shapes::Shapes;
use grapline_support::human::list;

use super::{
    anonymous::Unnamed,
    endpoints::Endpoints,
    variables::{FreezeDecision, ValueSource, Variable},
    weights::Plan,
};
use crate::{
    Container,
    saved::{MetaGraph, Part, parts, value_of},
};

fn names<'a>(graph: &Graph, variables: impl Iterator<Item = &'a Variable>) -> Option<String> {
    list(&Vec::from_iter(variables.map(|variable| format!("{:?}", graph[variable.nodes[0]].name()))), 5)
}

/// Fails if a signature exists only for its side effects. A frozen model runs only what its outputs need.
pub(super) fn check_signatures(program: &Program, meta: &MetaGraph) -> Result<(), String> {
    let mut without_outputs = meta.signatures().filter(|(_, signature)| parts(&signature.outputs).is_empty());
    let is_stateful = |key| {
        let function = meta.signature_function(key).and_then(|name| program.function(name));
        function.is_some_and(|function| function.signature().definition().is_stateful)
    };
    let Some((key, _)) = without_outputs.find(|(key, _)| is_stateful(key)) else { return Ok(()) };
    Err(format!(
        "the signature {key:?} has no outputs, so once frozen it would do nothing. Export it with an output, choose \
         the others with --signature, or leave out --freeze"
    ))
}

/// Fails if an output needs a resource that would be empty in each run.
pub(super) fn check_names(graph: &Graph, unnamed: &Unnamed, plan: &Plan, endpoints: &Endpoints) -> Result<(), String> {
    let is_served = graph.fan_in(endpoints.outputs.iter().copied());
    let mut lost = unnamed.anonymous.iter().chain(unnamed.maybe_anonymous.iter().filter(|id| plan.contains_key(id)));
    let Some(&id) = lost.find(|id| is_served[id.index()]) else { return Ok(()) };
    Err(format!(
        "the resource {:?} has no shared_name, so only `tf.saved_model.load` keeps its state. Ask for outputs that do \
         not need it, with --signature, or leave out --freeze",
        graph[id].name()
    ))
}

/// Fails if an output cannot have the shape that its signature declares. TensorFlow would not load that.
pub(super) fn check_output_shapes(program: &Program, meta: &MetaGraph) -> Result<(), String> {
    let shapes = Shapes::infer(&program.graph, program);
    let is_mismatch = |part: &Part| {
        let declared = PartialShape::from(part.info?.tensor_shape.as_ref()?).0?;
        let dims = shapes.of(value_of(&program.graph, part.tensor)?).dims()?;
        let mut sizes = declared.iter().zip(dims).filter_map(|(&size, dim)| Some((size, dim.known()?)));
        Some(declared.len() != dims.len() || sizes.any(|(size, own)| size >= 0 && size != own))
    };
    let mut outputs = meta.output_parts();
    let Some(part) = outputs.find(|part| is_mismatch(part) == Some(true)) else { return Ok(()) };
    Err(format!("the output {:?} does not have the shape that its signature declares", part.key))
}

/// Fails if an output needs a variable that would have no value.
pub(super) fn check_values(graph: &Graph, variables: &[Variable], meta: &MetaGraph) -> Result<(), String> {
    // With an object graph, `tf.saved_model.load` restores every variable, so no signature is meant to initialize one.
    let has_objects = meta.def.object_graph_def.is_some();
    let is_empty = |it: &&Variable| {
        it.value_source == ValueSource::Nothing || has_objects && it.value_source == ValueSource::Output
    };
    let Some(empty) = names(graph, variables.iter().filter(is_empty)) else { return Ok(()) };
    let fix = match has_objects {
        true => "The checkpoint's object graph lacks them too; give the --checkpoint that was saved from this model",
        false if meta.def.saver_def.is_none() => "Give a --checkpoint that has them",
        false => "Ask for outputs that do not need them, with --signature or --fetch, or leave out --freeze",
    };
    Err(format!("neither the saver nor the init op gives these variables a value: {empty}. {fix}"))
}

/// Returns notes on dropped writes and on variables that remain. Fails if the output format cannot hold those.
pub(super) fn report(graph: &Graph, variables: &[Variable], container: Container) -> Result<Vec<String>, String> {
    let write_only = names(graph, variables.iter().filter(|it| it.is_write_only && it.is_from_checkpoint()));
    let note = write_only.map(|names| format!("no output depends on these, so their writes are removed: {names}"));
    let mut notes = Vec::from_iter(note);
    let described = |variable: &Variable| match &variable.decision {
        FreezeDecision::KeepVariable(reason) => Some(format!("{:?} ({reason})", graph[variable.nodes[0]].name())),
        _ => None,
    };
    let Some(left) = list(&variables.iter().filter_map(described).collect::<Vec<_>>(), 5) else { return Ok(notes) };
    if container == Container::SavedModel {
        notes.push(format!("these stay variables, which the init op sets to any saved values: {left}"));
        return Ok(notes);
    }
    let fix = match variables.iter().all(|it| it.is_blocked_by_output || !it.is_kept()) {
        true => {
            "Write a folder, or ask for outputs that only read them, with --signature or --fetch. If an input such as \
             `training` turns the writes on, give it a value with --bind"
        }
        false => "Write a folder, whose loader runs the init op",
    };
    Err(format!("these must stay variables, which only a SavedModel can hold: {left}. {fix}"))
}
