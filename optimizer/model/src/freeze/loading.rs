//! Freezing's analysis of variables, reused to restore them when a model is run.

use grapline_ir::{NodeId, Program};

use super::{
    anonymous, endpoints::Endpoints, objects::Unrestored, restore::Restoration, state::add_restoration, usage::Usages,
    variables::needed_variables, weights,
};
use crate::{checkpoint::Checkpoint, saved::MetaGraph};

/// For a graph without a saver: adds nodes that restore the variables which `outputs` need, and returns them.
pub fn restore_by_names(
    program: &mut Program,
    meta: &MetaGraph,
    checkpoint: &Checkpoint,
    outputs: Vec<NodeId>,
) -> Result<Vec<NodeId>, String> {
    let variables = needed_variables(program, &Usages::of(program), &Endpoints { outputs, ..Endpoints::default() });
    let mut plan = weights::plan_by_names(program, meta, &variables, checkpoint);
    let nodes = variables.iter().flat_map(|variable| &variable.nodes);
    add_restorations(program, nodes.filter_map(|id| plan.remove(id)).flatten().collect(), checkpoint)
}

/// Adds nodes that restore the state which `tf.saved_model.load` restores and the saver does not. Returns them.
pub fn restore_by_objects(
    program: &mut Program,
    meta: &MetaGraph,
    checkpoint: &Checkpoint,
    outputs: Vec<NodeId>,
) -> Result<Vec<NodeId>, String> {
    let has_captures = meta.captures(&program.graph).next().is_some();
    let Some(objects) = meta.def.object_graph_def.as_ref().filter(|_| has_captures) else { return Ok(Vec::new()) };
    anonymous::name_resources(program, meta);
    let Ok(Some(mut plan)) = weights::plan_of_saver(program, meta) else { return Ok(Vec::new()) };
    let unrestored = Unrestored::of(&program.graph, meta, &plan, &program.graph.fan_in(outputs));
    if unrestored.first().is_none() {
        return Ok(Vec::new());
    }
    plan.values_mut().for_each(Vec::clear);
    unrestored.restore(program, objects, checkpoint, &mut plan)?;
    let added = program.graph.nodes().filter_map(|(id, _)| plan.remove(&id)).flatten().collect();
    add_restorations(program, added, checkpoint)
}

fn add_restorations(
    program: &mut Program,
    restorations: Vec<Restoration>,
    checkpoint: &Checkpoint,
) -> Result<Vec<NodeId>, String> {
    let graph = &mut program.graph;
    let mut tensors = weights::read(graph, &Vec::from_iter(&restorations), checkpoint)?.into_iter();
    Ok(restorations.iter().map(|restoration| add_restoration(graph, restoration, &mut tensors)).collect())
}

/// A node for each variable that computing `outputs` may write.
pub fn written_variables(program: &Program, outputs: Vec<NodeId>) -> Vec<NodeId> {
    let variables = needed_variables(program, &Usages::of(program), &Endpoints { outputs, ..Endpoints::default() });
    variables.iter().filter(|it| it.is_kept()).map(|it| it.nodes[0]).collect()
}
