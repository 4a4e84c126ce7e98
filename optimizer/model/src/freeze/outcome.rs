//! Tells what becomes of the variables, and refuses what would not work.

use grapline_ir::{Graph, PartialShape, Program};
use grapline_shapes::Shapes;
use grapline_support::human::list;

use super::{
    anonymous::Unnamed,
    ends::Ends,
    variables::{Fate, Origin, Variable},
    weights::Plan,
};
use crate::{
    Container,
    saved::{
        MetaGraph,
        mentions::value_of,
        signatures::{Part, parts},
    },
};

fn names<'a>(graph: &Graph, variables: impl Iterator<Item = &'a Variable>) -> Option<String> {
    list(&Vec::from_iter(variables.map(|variable| format!("{:?}", graph[variable.nodes[0]].name()))), 5)
}

/// Fails if a signature is there only for its effects. A frozen model runs just what the outputs need.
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
pub(super) fn check_names(graph: &Graph, unnamed: &Unnamed, plan: &Plan, ends: &Ends) -> Result<(), String> {
    let is_served = graph.fan_in(ends.outputs.iter().copied());
    let mut lost = unnamed.surely.iter().chain(unnamed.perhaps.iter().filter(|id| plan.contains_key(id)));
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
    let is_false = |part: &Part| {
        let declared = PartialShape::from(part.info?.tensor_shape.as_ref()?).0?;
        let dims = shapes.of(value_of(&program.graph, part.tensor)?).dims()?;
        let mut sizes = declared.iter().zip(dims).filter_map(|(&size, dim)| Some((size, dim.known()?)));
        Some(declared.len() != dims.len() || sizes.any(|(size, own)| size >= 0 && size != own))
    };
    let mut outputs = meta.output_parts();
    let Some(part) = outputs.find(|part| is_false(part) == Some(true)) else { return Ok(()) };
    Err(format!("the output {:?} does not have the shape that its signature declares", part.key))
}

/// Fails if an output needs a variable that would have no value.
pub(super) fn check_values(graph: &Graph, variables: &[Variable], meta: &MetaGraph) -> Result<(), String> {
    // With objects, `tf.saved_model.load` restores each variable, so no signature is meant to give it its first value.
    let has_objects = meta.def.object_graph_def.is_some();
    let is_empty = |it: &&Variable| it.origin == Origin::Nothing || has_objects && it.origin == Origin::Output;
    let Some(empty) = names(graph, variables.iter().filter(is_empty)) else { return Ok(()) };
    let fix = match has_objects {
        true => "The checkpoint's object graph lacks them too; give the --checkpoint that was saved from this model",
        false if meta.def.saver_def.is_none() => "Give a --checkpoint that has them",
        false => "Ask for outputs that do not need them, with --signature or --fetch, or leave out --freeze",
    };
    Err(format!("neither the saver nor the init op gives these variables a value: {empty}. {fix}"))
}

/// Gives the notes.
pub(super) fn report(graph: &Graph, variables: &[Variable], container: Container) -> Result<Vec<String>, String> {
    let idle = names(graph, variables.iter().filter(|it| it.is_idle && matches!(it.fate, Fate::Saved)));
    let mut notes = Vec::from_iter(idle.map(|idle| format!("no output depends on these, so their writes go: {idle}")));
    let described = |variable: &Variable| match &variable.fate {
        Fate::Stays(reason) => Some(format!("{:?} ({reason})", graph[variable.nodes[0]].name())),
        _ => None,
    };
    let Some(left) = list(&variables.iter().filter_map(described).collect::<Vec<_>>(), 5) else { return Ok(notes) };
    if container == Container::SavedModel {
        notes.push(format!("these stay variables, which the init op sets to any saved values: {left}"));
        return Ok(notes);
    }
    let fix = match variables.iter().all(|it| it.is_held_by_output || !matches!(it.fate, Fate::Stays(_))) {
        true => {
            "Write a folder, or ask for outputs that only read them, with --signature or --fetch. If an input such as \
             `training` turns the writes on, give it a value with --bind"
        }
        false => "Write a folder, whose loader runs the init op",
    };
    Err(format!("these must stay variables, which only a SavedModel can hold: {left}. {fix}"))
}
