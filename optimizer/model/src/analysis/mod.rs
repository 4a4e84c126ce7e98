//! Read-only questions about a model.

mod likely_outputs;
mod op_counts;
mod table_initializers;
mod warnings;

use grapline_ir::{Function, Graph, NodeId};

use crate::Model;

pub use self::{
    likely_outputs::{Role, likely_outputs},
    op_counts::{OpCounts, operations, operations_in},
};
pub(crate) use self::{table_initializers::table_initializers, warnings::warnings};

/// The functions that the top graph or the object graph can call, directly or not, in library order.
pub fn reached_functions(model: &Model) -> impl Iterator<Item = &Function> {
    let program = model.program();
    let exported = model.object_graph().into_iter().flat_map(|objects| objects.concrete_functions.keys());
    let mut pending = Vec::from_iter(exported.map(String::as_str));
    program.graph.nodes().for_each(|(_, node)| node.for_each_function(&mut |name| pending.push(name)));
    let mut is_reached = vec![false; program.functions().len()];
    while let Some(name) = pending.pop() {
        if let Some(position) = program.function_position(name).filter(|&position| !is_reached[position]) {
            is_reached[position] = true;
            program.functions()[position].for_each_function(&mut |name| pending.push(name));
        }
    }
    program.functions().iter().zip(is_reached).filter_map(|(function, is_reached)| is_reached.then_some(function))
}

/// For each node id, whether it is one of `nodes`.
pub(crate) fn node_mask(graph: &Graph, nodes: Vec<NodeId>) -> Vec<bool> {
    let mut mask = vec![false; graph.id_bound()];
    nodes.into_iter().for_each(|id| mask[id.index()] = true);
    mask
}
