//! Sets or clears devices, and strips default attrs and debug info.

use std::sync::Arc;

use grapline_ir::{Graph, Node, NodeId};
use grapline_proto::pb::saved_object::Kind;
use grapline_target::is_default;

use crate::{Model, saved::folder::DEBUG};

const DEBUG_NAME: &str = "debug_name";

/// Puts every node on `device`, or on none. Returns the number of nodes that moved.
pub(crate) fn place(model: &mut Model, device: Option<&str>) -> usize {
    let shared: Option<Arc<str>> = device.map(Into::into);
    model.for_each_graph(|model| {
        let Some(meta) = &mut model.meta else { return };
        for object in meta.def.object_graph_def.iter_mut().flat_map(|objects| &mut objects.nodes) {
            let own = match &mut object.kind {
                Some(Kind::Variable(variable)) => &mut variable.device,
                Some(Kind::Resource(resource)) => &mut resource.device,
                _ => continue,
            };
            if !own.is_empty() {
                (*own, meta.has_edited_objects) = (device.unwrap_or_default().to_owned(), true);
            }
        }
    });
    let moves = |node: &Node| usize::from(node.device() != shared.as_ref());
    edit_nodes(model, moves, |graph, id| graph.set_device(id, shared.clone()))
}

/// Returns the number of attrs removed.
pub(super) fn strip_default_attrs(model: &mut Model) -> usize {
    model.for_each_graph(|model| {
        let Some(meta) = &mut model.meta else { return };
        meta.def.meta_info_def.get_or_insert_default().stripped_default_attrs = true;
    });
    let defaults = |node: &Node| {
        let attrs = node.attrs().iter().filter(|attr| is_default(node, attr.name(), attr.value()));
        Vec::from_iter(attrs.cloned())
    };
    let strip = |graph: &mut Graph, id| {
        let removed = defaults(&graph[id]);
        graph.edit_attrs(id, |it| it.retain_attrs(|attr| removed.iter().all(|it| it.name() != attr.name())));
    };
    edit_nodes(model, |node| defaults(node).len(), strip)
}

/// Returns whether there was any.
pub(super) fn strip_debug_info(model: &mut Model) -> bool {
    let is_named =
        |node: &Node| usize::from(node.op().signature().is_some() && node.explicit_attr(DEBUG_NAME).is_some());
    let unname = |graph: &mut Graph, id| graph.edit_attrs(id, |it| it.retain_attrs(|attr| attr.name() != DEBUG_NAME));
    let mut had_any = edit_nodes(model, is_named, unname) > 0;
    model.for_each_graph(|model| had_any |= model.program_mut().forget_debug_info());
    model.source.is_without_debug_files = true;
    had_any || model.source.folder.as_ref().is_some_and(|folder| folder.join(DEBUG).exists())
}

/// Edits each node, in any graph or function, for which `count` is not 0. Returns the sum of the counts.
fn edit_nodes(model: &mut Model, count: impl Fn(&Node) -> usize, edit: impl Fn(&mut Graph, NodeId)) -> usize {
    let mut total = 0;
    model.for_each_graph(|model| {
        for graph in model.program_mut().graphs_mut() {
            let nodes = graph.present_nodes().map(|(id, node)| (id, count(node)));
            for (id, count) in Vec::from_iter(nodes.filter(|&(_, count)| count > 0)) {
                edit(graph, id);
                total += count;
            }
        }
    });
    total
}
