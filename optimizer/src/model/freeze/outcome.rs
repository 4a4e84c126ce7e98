//! Tells what becomes of the variables, and refuses what would not work.

use grapline_ir::Graph;

use super::variables::{Fate, Origin, Variable};
use crate::model::{destination::Container, saved::MetaGraph, warnings::list};

fn names<'a>(graph: &Graph, variables: impl Iterator<Item = &'a Variable>) -> Option<String> {
    list(&Vec::from_iter(variables.map(|variable| format!("{:?}", graph[variable.nodes[0]].name()))), 5)
}

/// Fails if an output needs a variable that would have no value.
pub(super) fn check_values(graph: &Graph, variables: &[Variable], meta: &MetaGraph) -> Result<(), String> {
    // With objects, `tf.saved_model.load` restores each variable, so no signature is meant to give it its first value.
    let has_objects = meta.def.object_graph_def.is_some();
    let is_empty = |it: &&Variable| it.origin == Origin::Nothing || has_objects && it.origin == Origin::Output;
    let Some(empty) = names(graph, variables.iter().filter(is_empty)) else { return Ok(()) };
    let fix = match has_objects {
        true => "Only `tf.saved_model.load` can restore them, so leave out --freeze",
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
        true => "Write a folder, or ask for outputs that only read them, with --signature or --fetch",
        false => "Write a folder, whose loader runs the init op",
    };
    Err(format!("these must stay variables, which only a SavedModel can hold: {left}. {fix}"))
}
