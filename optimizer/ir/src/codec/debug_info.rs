//! Debug info, which the IR keeps only as bytes.

use grapline_proto::wire;

use super::field::{graph, node};
use crate::Program;

impl Program {
    /// Drops stack traces, and the original node names outside opaque functions. True if there were any.
    pub fn forget_debug_info(&mut self) -> bool {
        let has = |message: &[u8], number| wire::fields(message).flatten().any(|field| field.number == number);
        let mut had_any = self.rest.extract_if(.., |field| has(field, graph::DEBUG_INFO)).count() > 0;
        for graph in self.graphs_mut() {
            let described = graph.nodes().filter(|(_, node)| has(node.origin(), node::DEBUG_INFO));
            for id in Vec::from_iter(described.map(|(id, _)| id)) {
                // The fields up to the attrs are written from the node itself.
                let fields = wire::fields(graph[id].origin()).flatten().filter(|field| field.number > node::DEBUG_INFO);
                graph.set_origin(id, Vec::from_iter(fields.flat_map(|field| field.raw).copied()).into());
                graph.edit_attrs(id, |_| {});
                had_any = true;
            }
        }
        had_any
    }
}
