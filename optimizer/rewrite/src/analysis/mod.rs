//! Analyses of a whole graph or program.

pub(crate) mod aliasing;
pub(crate) mod calls;
pub(crate) mod condition;
pub(crate) mod deadness;
pub(crate) mod node_info;

use grapline_ir::Graph;

/// By node id: whether the node is preserved, or a preserved node depends on it.
pub fn needed_nodes(graph: &Graph) -> Vec<bool> {
    graph.fan_in(graph.nodes().filter(|(_, node)| node.is_preserved()).map(|(id, _)| id))
}
