//! Merges a plugin's changes into the model's graph. Every other node stays as it was, bit for bit.

use std::sync::Arc;

use grapline_ir::{AttrValue, DeviceName, Graph, Node, NodeId, Op, Program, split_tensor_name};

use super::view::View;
use crate::same::{differing_attr, have_same_inputs, is_same_value};

/// The differences between a [`View`] and the graph that a plugin returned.
pub struct Changes {
    pub result: Graph,
    /// The new and changed nodes of the result, sorted by name, each with its namesake in the view.
    pub nodes: Vec<(NodeId, Option<NodeId>)>,
    /// Node ids in the model's graph.
    pub removed: Vec<NodeId>,
}

impl Changes {
    pub fn between(view: &View, result: Graph) -> Self {
        let shown = &view.graph;
        let is_same = |id, old| {
            let (node, before) = (&result[id], &shown[old]);
            (node.op_name(), node.device()) == (before.op_name(), before.device())
                && have_same_inputs([(&result, id), (shown, old)])
                && differing_attr(node, before).is_none()
        };
        let mut nodes: Vec<_> =
            result.present_nodes().map(|(id, node)| (id, shown.find_present(node.name()))).collect();
        nodes.retain(|&(id, old)| !old.is_some_and(|old| is_same(id, old)));
        // A plugin's own order may be that of a hash table.
        nodes.sort_unstable_by_key(|&(id, _)| result[id].name());
        let removed = shown.present_nodes().filter(|(_, node)| result.find_present(node.name()).is_none());
        Self { removed: removed.map(|(id, _)| id).collect(), nodes, result }
    }

    /// Finds the errors that the graph verifier would miss, and the changes that [`Self::apply`] cannot make.
    pub fn check(&self, view: &View, fetches: &[String], program: &Program, is_body: bool) -> Result<(), String> {
        let (shown, result) = (&view.graph, &self.result);
        if let Some(&id) = self.removed.iter().find(|&&id| shown[id].is_preserved()) {
            return Err(format!("it dropped the preserved node {:?}", shown[id].name()));
        }
        for (name, port) in fetches.iter().map(|fetch| split_tensor_name(fetch)) {
            let Some((old, new)) = shown.find(name).zip(result.find(name)) else { continue };
            let (old, new, port) = (&shown[old], &result[new], port.unwrap_or(0) as usize);
            if let Some(dtype) = old.output_type(port)
                && new.matches_signature()
                && new.output_type(port) != Some(dtype)
            {
                return Err(format!("the fetched node {name:?} no longer gives {dtype} as output {port}"));
            }
        }
        let broke = |node: &Node, detail| Err(format!("it broke the graph: node {:?} {detail}", node.name()));
        for (_, missing) in result.nodes().filter(|(_, node)| node.is_absent()) {
            if let Some(reader) = missing.successors().next()
                && shown.find(missing.name()).is_none_or(|id| !shown[id].is_absent())
            {
                return broke(&result[reader], format!("reads {:?}, which is not in the graph", missing.name()));
            }
        }
        for &(id, old) in &self.nodes {
            let (node, old) = (&result[id], old.map(|old| &shown[old]));
            let is_new = |attr: &str| old.is_none_or(|old| old.explicit_attr(attr) != node.explicit_attr(attr));
            let mut missing = None;
            for attr in
                node.attrs().iter().filter(|attr| matches!(attr.value(), AttrValue::Func(_) | AttrValue::Funcs(_)))
            {
                attr.value().for_each_function(&mut |name| {
                    let is_known = name.is_empty() || program.function(name).is_some() || Op::from_name(name).is_some();
                    missing = missing.or((!is_known && is_new(attr.name())).then_some(name));
                });
            }
            if let Some(name) = missing {
                return broke(node, format!("calls {name:?}, but as in TensorFlow a plugin cannot add functions"));
            } else if let Some(device) = node.device().filter(|&device| old.and_then(Node::device) != Some(device))
                && DeviceName::parse(device).is_none()
            {
                return broke(node, format!("has the device {device:?}, which is not a valid device name"));
            } else if is_body && let Some(detail) = invalid_in_function(result, id, old) {
                return broke(node, detail);
            }
        }
        Ok(())
    }

    pub fn apply(&self, view: &View, graph: &mut Graph) {
        let result = &self.result;
        let mut ids: Vec<_> = result.nodes().map(|(_, node)| graph.find(node.name())).collect();
        for &(id, old) in &self.nodes {
            let node = &result[id];
            let own = old.unwrap_or_else(|| graph.add_copy(node.name(), node));
            ids[id.index()] = Some(own);
            let shown = old.map(|old| &view.graph[old]);
            let has_new_op = shown.is_none_or(|shown| shown.op_name() != node.op_name());
            let is_unmoved = shown.is_some_and(|shown| shown.device() == node.device());
            let request = if is_unmoved { graph[own].device().cloned() } else { view.request_for(node) };
            graph.set_device(own, if has_new_op { pin_internal_op(node, request) } else { request });
            if let Some(shown) = shown.filter(|shown| has_new_op || differing_attr(node, shown).is_some()) {
                // Remove the defaults that were only filled in for the plugin.
                let mut operation = node.operation().clone();
                operation.retain_attrs(|attr| {
                    let was_shown = shown.explicit_attr(attr.name()).is_some_and(|it| is_same_value(it, attr.value()));
                    has_new_op || graph[own].explicit_attr(attr.name()).is_some() || !was_shown
                });
                graph.set_operation(own, operation);
            }
            if node.op().is_placeholder() {
                graph.mark_fed(own);
            }
        }
        let own = |id: NodeId| ids[id.index()].expect("the check refuses inputs that name no node");
        for &(id, _) in &self.nodes {
            let inputs = result[id].inputs().iter().map(|input| own(input.node).output(input.port()));
            graph.set_inputs(own(id), &inputs.collect::<Vec<_>>());
            graph.clear_controls(own(id));
            result[id].controls().for_each(|source| graph.add_control(own(id), own(source)));
        }
        graph.remove_all(&self.removed);
    }
}

/// Why a changed node cannot be part of a `FunctionDef`.
fn invalid_in_function(graph: &Graph, id: NodeId, old: Option<&Node>) -> Option<String> {
    let node = &graph[id];
    let is_boundary = |node: &Node| node.op().is_arg_or_retval();
    let is_as_before = |old: &Node| {
        (old.op(), old.dtype("T"), old.int("index")) == (node.op(), node.dtype("T"), node.int("index"))
            && node.controls().len() == 0
    };
    if (is_boundary(node) || old.is_some_and(is_boundary)) && !old.is_some_and(is_as_before) {
        return Some("changes the function's arguments or results".to_owned());
    }
    (node.signature().is_none() && !node.uses().is_empty()).then(|| {
        format!(
            "has the op {:?}, whose outputs a function must name; give its signature with --op-defs",
            node.op_name()
        )
    })
}

/// TensorFlow can place a public or a vendor op by itself. Its internal ops have kernels that accept different attr
/// values on each device, so they are pinned to the device type that they were created for.
fn pin_internal_op(node: &Node, request: Option<Arc<str>>) -> Option<Arc<str>> {
    let parse = |device: Option<&Arc<str>>| DeviceName::parse(device.map_or("", |text| text));
    match (parse(request.as_ref()), parse(node.device())) {
        (Some(asked @ DeviceName { kind: None, .. }), Some(DeviceName { kind: kind @ Some(_), .. }))
            if node.op().name().starts_with('_') =>
        {
            Some(DeviceName { kind, ..asked }.to_string().into())
        }
        _ => request,
    }
}
