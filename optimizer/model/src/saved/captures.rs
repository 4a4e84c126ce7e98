//! Maps the top graph's resources to objects in the object graph. Only the calls of the objects' functions record this.

use grapline_ir::{DType, Graph, Node, NodeId, Op};

use super::MetaGraph;

impl MetaGraph {
    /// Call this before the graph is edited, while it still has those calls.
    pub(crate) fn note_captures(&mut self, graph: &Graph) {
        let mut captures = std::mem::take(&mut self.captures);
        for (_, call) in graph.nodes_of(Op::is_call) {
            let bound = call.inputs().iter().rev().zip(self.bound_objects(call).iter().rev());
            let resources = bound.filter(|(value, _)| graph.dtype_of(**value) == Some(DType::Resource));
            captures.extend(resources.map(|(value, &object)| (graph[value.node].name().to_owned(), object as usize)));
        }
        self.captures = captures;
    }

    /// The ids of the captured objects, which `tf.saved_model.load` passes as the last inputs of `call`.
    pub(crate) fn bound_objects(&self, call: &Node) -> &[i32] {
        let record = || self.def.object_graph_def.as_ref()?.concrete_functions.get(&call.func("f")?.name);
        record().map_or(&[], |record| &record.bound_inputs)
    }

    /// Each node that outputs a resource, with the id of its object.
    pub fn captures<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = (NodeId, usize)> {
        let captures = self.captures.iter().filter(|_| self.def.object_graph_def.is_some());
        captures.filter_map(|(name, &object)| Some((graph.find_present(name)?, object)))
    }
}
