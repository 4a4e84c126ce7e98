//! Applies the edits to one meta graph.

use std::cell::OnceCell;

use grapline_ir::{Constant, Graph, NodeId, Program, Value, split_tensor_name};
use grapline_shapes::Shapes;
use rustc_hash::FxHashMap;

use super::{
    Kind, Request, Surgery, SurgeryError,
    lookup::{self, Found},
};
use crate::{
    Container, Interface, Model,
    saved::{MetaGraph, node_of},
};

/// A request whose name this graph has.
pub(super) struct Edit<'a> {
    pub request: &'a Request,
    pub name: &'a str,
    /// What follows the `=`.
    pub argument: &'a str,
    pub found: Found,
}

/// A tensor that was bound or declared.
pub(super) struct Replacement {
    pub old: Value,
    pub new: NodeId,
    pub constant: Option<Constant>,
    /// It may now have a shape that it could not have before.
    pub is_loosened: bool,
}

/// Node ids do not change, so an id in `before` is also valid in the edited graph.
pub(super) struct Editor<'a> {
    pub surgery: &'a Surgery,
    pub program: &'a mut Program,
    pub meta: &'a mut MetaGraph,
    pub before: Graph,
    shapes_before: OnceCell<Shapes>,
    /// What the user fetches, feeds or keeps; without outputs, the nodes that nothing reads too.
    pub named: Vec<NodeId>,
    pub fed: Vec<NodeId>,
    pub replacements: Vec<Replacement>,
    /// The new tensor for each old one, to be used in every reference to it.
    pub moves: FxHashMap<Value, Value>,
    /// Nodes that must stay, even if nothing names them.
    pub kept: Vec<NodeId>,
    pub notes: Vec<String>,
}

impl<'a> Editor<'a> {
    /// Returns notes, and the keys that were renamed.
    pub fn run(
        model: &mut Model,
        surgery: &Surgery,
        interface: &mut Interface,
    ) -> Result<(Vec<String>, super::rename::Keys), SurgeryError> {
        let mut edits = Vec::new();
        for request in &surgery.requests {
            let (name, argument) = request.parts()?;
            let found = lookup::find(model, request.kind, name).ok();
            edits.extend(found.map(|found| Edit { request, name, argument, found }));
        }
        let (renames, replacements): (Vec<_>, Vec<_>) = edits.iter().partition(|it| it.request.kind == Kind::Rename);
        map_new_names_to_old(interface, &model.program.graph, &renames);

        let mut meta = model.meta.take();
        let stays_trainable = !surgery.will_freeze && meta.as_ref().is_some_and(|meta| !meta.is_frozen);
        let mut no_meta = MetaGraph::default();
        let mut editor = Editor::new(surgery, model.program_mut(), meta.as_mut().unwrap_or(&mut no_meta), interface)?;
        replacements.iter().try_for_each(|edit| editor.replace(edit).map_err(|it| edit.request.error(it)))?;
        let keys = editor.rename(&renames)?;
        editor.update_references(interface);
        editor.forget_stale_shapes();
        editor.update_signatures(&keys).map_err(SurgeryError)?;
        if stays_trainable {
            editor.hide_shapes_from_dead_branches();
        }
        editor.remove_cut_off();
        let notes = editor.notes;
        model.meta = meta;
        Ok((notes, keys))
    }

    fn new(
        surgery: &'a Surgery,
        program: &'a mut Program,
        meta: &'a mut MetaGraph,
        interface: &Interface,
    ) -> Result<Self, SurgeryError> {
        let before = program.graph.clone();
        let given = interface.resolve(&before).map_err(|error| SurgeryError(error.to_string()))?;
        let mut named: Vec<_> = given.nodes().collect();
        if given.fetches.is_empty() && meta.signatures().next().is_none() {
            let outputs = before.nodes().filter(|(_, node)| node.is_unused() && !node.op().is_placeholder());
            named.extend(outputs.map(|(id, _)| id));
        }
        let (fed, shapes_before) = (given.feeds, OnceCell::new());
        let (replacements, moves, kept, notes) = Default::default();
        Ok(Self { surgery, program, meta, before, shapes_before, named, fed, replacements, moves, kept, notes })
    }

    pub fn shapes_before(&self) -> &Shapes {
        self.shapes_before.get_or_init(|| Shapes::infer(&self.before, self.program))
    }

    /// Whether `tf.saved_model.load` will run the object graph's functions rather than the top graph.
    pub fn has_objects(&self) -> bool {
        self.meta.def.object_graph_def.is_some()
            && !self.surgery.will_freeze
            && self.surgery.container != Container::Graph
    }

    /// The tensor that now replaces `value`, or `value` itself.
    pub fn moved(&self, value: Value) -> Value {
        self.moves.get(&value).copied().unwrap_or(value)
    }

    fn update_references(&mut self, interface: &mut Interface) {
        let (before, graph, moves) = (&self.before, &self.program.graph, &self.moves);
        let rename = |name: &str| {
            let (mark, tensor) = name.split_at(usize::from(name.starts_with('^')));
            let port = split_tensor_name(tensor).1;
            let old = node_of(before, tensor)?.output(port.unwrap_or(0) as usize);
            let new = moves.get(&old).copied().unwrap_or(old);
            let port = port.map(|_| format!(":{}", new.port())).unwrap_or_default();
            Some(format!("{mark}{}{port}", graph[new.node].name())).filter(|new| new != name)
        };
        self.meta.rename_references(before, graph, &rename);
        interface.rename(before, rename);
        *interface = std::mem::take(interface).keep(self.kept.iter().map(|&id| graph[id].name()));
    }

    /// Removes the nodes that only a replaced tensor needed, which would otherwise count as outputs or inputs.
    fn remove_cut_off(&mut self) {
        let (kept, fed) = self.meta.named_nodes(&self.program.graph);
        let named = self.named.iter().map(|&id| match self.before[id].output_count() {
            Some(1) => self.moved(id.into()).node,
            _ => id,
        });
        let pinned = self.before.nodes().filter(|(_, node)| node.is_marked_do_not_remove());
        let mut roots: Vec<_> = named.chain(pinned.map(|(id, _)| id)).chain(kept).chain(fed).collect();
        roots.extend(&self.kept);

        let graph = &mut self.program.graph;
        let is_needed = graph.fan_in(roots);
        let is_replaced = |&id: &NodeId| self.replacements.iter().all(|other| other.new != id);
        let is_upstream = graph.fan_in(self.replacements.iter().map(|it| it.old.node).filter(is_replaced));
        let is_cut_off = |id: &NodeId| is_upstream[id.index()] && !is_needed[id.index()];
        let mut removed = graph.fan_out(graph.nodes().map(|(id, _)| id).filter(is_cut_off));
        // An unused bound constant was an input, and must not become an output.
        let is_unused = |id: &NodeId| graph[*id].is_unused() && !is_needed[id.index()];
        let constants = self.replacements.iter().filter(|it| it.constant.is_some()).map(|it| it.new);
        removed.extend(constants.filter(is_unused));
        graph.remove_all(&removed);
        graph.repair_colocation();
    }
}

/// Lets `--fetch` use a tensor's new name, by mapping it back to the old one.
fn map_new_names_to_old(interface: &mut Interface, graph: &Graph, renames: &[&Edit]) {
    interface.rename(graph, |name| {
        let node = split_tensor_name(name).0;
        let edit = renames.iter().find(|edit| edit.argument.trim() == node && graph.find(node).is_none())?;
        let old = edit.found.values.first()?;
        Some(match graph[old.node].output_count() {
            Some(0 | 1) => graph[old.node].name().to_owned(),
            _ => format!("{}:{}", graph[old.node].name(), old.port()),
        })
    });
}
