//! The nodes that a frozen model must keep: its inputs, outputs, initializers and assets.

use grapline_ir::{Graph, NodeId, Op, Operation, Tensor};

use crate::{
    interface::Resolved,
    saved::{MetaGraph, TABLE_INITIALIZERS, node_of},
};

#[derive(Default)]
pub(super) struct Endpoints {
    pub outputs: Vec<NodeId>,
    pub feeds: Vec<NodeId>,
    /// Run once, before anything else.
    pub initializers: Vec<NodeId>,
    /// Fed with paths, while the initializers run.
    pub assets: Vec<NodeId>,
}

impl Endpoints {
    pub fn of(graph: &Graph, meta: &MetaGraph, given: &Resolved) -> Self {
        let mut endpoints = Self::default();
        endpoints.outputs.extend(given.fetches.iter().map(|(id, _)| id).chain(&given.kept));
        endpoints.feeds.extend(&given.feeds);
        endpoints.outputs.extend(meta.output_parts().filter_map(|part| node_of(graph, part.tensor)));
        endpoints.feeds.extend(meta.input_parts().filter_map(|part| node_of(graph, part.tensor)));
        // Without an init op, `tf.saved_model.load` runs the table initializers.
        let names =
            meta.init_op().map_or_else(|| meta.node_list(TABLE_INITIALIZERS).to_vec(), |op| vec![op.to_owned()]);
        endpoints.initializers.extend(names.iter().filter_map(|name| node_of(graph, name)));
        endpoints.assets.extend(meta.assets().iter().filter_map(|(tensor, _)| node_of(graph, tensor)));
        endpoints
    }

    pub fn serving(&self) -> impl Iterator<Item = NodeId> {
        self.outputs.iter().chain(&self.feeds).copied()
    }

    pub fn all(&self) -> impl Iterator<Item = NodeId> {
        self.serving().chain(self.initializers.iter().chain(&self.assets).copied())
    }
}

/// Without an object graph, `tf.saved_model.load` rejects an init op that depends on a placeholder.
pub(super) fn give_assets_defaults(graph: &mut Graph, meta: &MetaGraph) {
    for (tensor, file) in meta.assets() {
        if let Some(id) = node_of(graph, &tensor).filter(|&id| graph[id].op() == Op::Placeholder) {
            let name = Tensor::from_strings(&[], vec![file.into()]).expect("a scalar has one element");
            graph.set_operation(id, Operation::of_constant(name));
        }
    }
}
