//! Finds the initializers of the lookup tables that a graph's outputs use. No edge leads from them to an output.

use grapline_ir::{DType, Effect, Graph, Node, NodeId, Op};
use rustc_hash::FxHashMap;

use super::node_mask;

/// For each table that `roots` need and do not initialize: the ops that group its initializers, such as
/// `init_all_tables`, or else its only initializer.
pub(crate) fn table_initializers(graph: &Graph, roots: impl Iterator<Item = NodeId>) -> Vec<NodeId> {
    let tables = tables(graph);
    if tables.is_empty() {
        return Vec::new();
    }
    let is_needed = graph.fan_in(roots);
    let is_saver_or_write =
        node_mask(graph, graph.fan_out(graph.nodes().filter(|(_, it)| is_saver_or_write(graph, it)).map(|it| it.0)));
    let (mut writers, mut sole) = (Vec::new(), Vec::new());
    for handles in tables.iter().filter(|handles| handles.iter().any(|id| is_needed[id.index()])) {
        let users = handles.iter().flat_map(|&id| graph[id].uses()).map(|used| used.node);
        let users =
            Vec::from_iter(users.filter(|&id| graph[id].effect() == Effect::Writes && !is_saver_or_write[id.index()]));
        let initializers = Vec::from_iter(users.iter().copied().filter(|&id| graph[id].op().initializes_table()));
        if !initializers.iter().any(|id| is_needed[id.index()]) {
            writers.extend(users.into_iter().filter(|id| !is_needed[id.index()]));
            sole.extend(initializers.first().filter(|_| initializers.len() == 1));
        }
    }
    let is_group = |id: &NodeId| {
        let node = &graph[*id];
        let is_sink = node.is_unused() && node.output_count() == Some(0);
        is_sink && node.name().contains("init") && !is_saver_or_write[id.index()]
    };
    let mut found = Vec::from_iter(graph.fan_out(writers).into_iter().filter(is_group));
    let is_grouped = graph.fan_in(found.iter().copied());
    found.extend(sole.into_iter().filter(|id: &NodeId| !is_grouped[id.index()]));
    found.sort();
    found
}

/// The nodes of each table. A custom op's resource counts as a table.
fn tables(graph: &Graph) -> Vec<Vec<NodeId>> {
    let mut tables = FxHashMap::<_, Vec<_>>::default();
    for (id, node) in graph.nodes_of(|op| op.is_table() || op == Op::Other || op.is_call()) {
        if node.op().is_table() || node.output_type(0) == Some(DType::Resource) {
            let name = node.text("shared_name").filter(|name| !name.is_empty()).unwrap_or(node.name());
            tables.entry((node.text("container").unwrap_or_default(), name)).or_default().push(id);
        }
    }
    tables.into_values().collect()
}

/// A saver op or a write to a variable. An op that only initializes tables does not depend on these.
fn is_saver_or_write(graph: &Graph, node: &Node) -> bool {
    let takes_variable = || node.inputs().first().is_some_and(|input| graph[input.node].op().is_variable());
    // The prefix also covers `SaveDataset`.
    node.op().is_restore()
        || node.op().name().starts_with("Save")
        || node.effect() == Effect::Writes && takes_variable()
}
