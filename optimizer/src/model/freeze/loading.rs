//! What freezing knows of variables, lent to those who run a model.

use grapline_ir::{NodeId, Program};

use super::{
    ends::Ends,
    state::add_restoration,
    usage::Usages,
    variables::{Fate, needed_variables},
    weights,
};
use crate::model::checkpoint::Checkpoint;

/// For a graph without a saver: adds nodes that give the variables which `outputs` need their saved values.
pub(in crate::model) fn restore_by_names(
    program: &mut Program,
    checkpoint: &Checkpoint,
    outputs: Vec<NodeId>,
) -> Result<Vec<NodeId>, String> {
    let variables = needed_variables(program, &Usages::of(program), &Ends { outputs, ..Ends::default() });
    let mut plan = weights::plan_by_names(program, &variables, checkpoint);
    let nodes = variables.iter().flat_map(|variable| &variable.nodes);
    let restorations: Vec<_> = nodes.filter_map(|id| plan.remove(id)).flatten().collect();
    let graph = &mut program.graph;
    let mut tensors = weights::read(graph, &Vec::from_iter(&restorations), checkpoint)?.into_iter();
    Ok(restorations.iter().map(|restoration| add_restoration(graph, restoration, &mut tensors)).collect())
}

/// A node for each variable that computing `outputs` may write.
pub(crate) fn written_variables(program: &Program, outputs: Vec<NodeId>) -> Vec<NodeId> {
    let variables = needed_variables(program, &Usages::of(program), &Ends { outputs, ..Ends::default() });
    variables.iter().filter(|it| matches!(it.fate, Fate::Stays(_))).map(|it| it.nodes[0]).collect()
}
