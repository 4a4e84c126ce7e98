//! The surgery on one meta graph, step by step.

use std::cell::OnceCell;

use grapline_ir::{Constant, DO_NOT_REMOVE, Graph, NodeId, Program, Value, split_tensor_name};
use grapline_shapes::Shapes;
use rustc_hash::FxHashMap;

use super::{
    Kind, Request, Surgery, SurgeryError,
    lookup::{self, Found},
};
use crate::{
    Container, Interface, Model,
    saved::{MetaGraph, mentions::node_of},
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

/// Ids stay the same throughout, so those of `before` are those of the graph under edit.
pub(super) struct Operation<'a> {
    pub surgery: &'a Surgery,
    pub program: &'a mut Program,
    pub meta: &'a mut MetaGraph,
    pub before: Graph,
    shapes_before: OnceCell<Shapes>,
    /// What the user fetches, feeds or keeps; without outputs, the nodes that nothing reads too.
    pub named: Vec<NodeId>,
    pub fed: Vec<NodeId>,
    pub replacements: Vec<Replacement>,
    /// The tensors that stand for others now, wherever those are mentioned.
    pub moves: FxHashMap<Value, Value>,
    /// Nodes that must stay, although nothing may name them.
    pub kept: Vec<NodeId>,
    pub notes: Vec<String>,
}

impl<'a> Operation<'a> {
    pub fn run(model: &mut Model, surgery: &Surgery, interface: &mut Interface) -> Result<Vec<String>, SurgeryError> {
        let mut edits = Vec::new();
        for request in &surgery.requests {
            let (name, argument) = request.parts()?;
            let found = lookup::find(model, request.kind, name).ok();
            edits.extend(found.map(|found| Edit { request, name, argument, found }));
        }
        let (renames, replacements): (Vec<_>, Vec<_>) = edits.iter().partition(|it| it.request.kind == Kind::Rename);
        take_new_names_for_old(interface, &model.program.graph, &renames);

        let mut meta = model.meta.take();
        let stays_trainable = !surgery.will_freeze && meta.as_ref().is_some_and(|meta| !meta.is_frozen);
        let mut no_meta = MetaGraph::default();
        let mut operation =
            Operation::new(surgery, model.program_mut(), meta.as_mut().unwrap_or(&mut no_meta), interface)?;
        replacements.iter().try_for_each(|edit| operation.replace(edit).map_err(|it| edit.request.error(it)))?;
        let keys = operation.rename(&renames)?;
        operation.follow_names(interface);
        operation.forget_stale_shapes();
        operation.update_signatures(&keys).map_err(SurgeryError)?;
        if stays_trainable {
            operation.shield_dead_branches();
        }
        operation.remove_cut_off();
        let notes = operation.notes;
        model.meta = meta;
        Ok(notes)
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

    /// Whether `tf.saved_model.load` is going to run the functions of the objects, and not the top graph.
    pub fn has_objects(&self) -> bool {
        self.meta.def.object_graph_def.is_some()
            && !self.surgery.will_freeze
            && self.surgery.container != Container::Graph
    }

    /// What stands for `value` now.
    pub fn moved(&self, value: Value) -> Value {
        self.moves.get(&value).copied().unwrap_or(value)
    }

    fn follow_names(&mut self, interface: &mut Interface) {
        let (before, graph, moves) = (&self.before, &self.program.graph, &self.moves);
        let respell = |name: &str| {
            let (mark, tensor) = name.split_at(usize::from(name.starts_with('^')));
            let port = split_tensor_name(tensor).1;
            let old = node_of(before, tensor)?.output(port.unwrap_or(0) as usize);
            let new = moves.get(&old).copied().unwrap_or(old);
            let port = port.map(|_| format!(":{}", new.port())).unwrap_or_default();
            Some(format!("{mark}{}{port}", graph[new.node].name())).filter(|new| new != name)
        };
        self.meta.respell_mentions(before, graph, &respell);
        interface.respell(before, respell);
        *interface = std::mem::take(interface).keep(self.kept.iter().map(|&id| graph[id].name()));
    }

    /// Removes what only a replaced tensor needed. Else it would count as an output, or as an input to be kept.
    fn remove_cut_off(&mut self) {
        let (kept, fed) = self.meta.named_nodes(&self.program.graph);
        let named = self.named.iter().map(|&id| match self.before[id].output_count() {
            Some(1) => self.moved(id.into()).node,
            _ => id,
        });
        let pinned = self.before.nodes().filter(|(_, node)| node.given_attr(DO_NOT_REMOVE).is_some());
        let mut ends: Vec<_> = named.chain(pinned.map(|(id, _)| id)).chain(kept).chain(fed).collect();
        ends.extend(&self.kept);

        let graph = &mut self.program.graph;
        let is_needed = graph.fan_in(ends);
        let is_upstream = graph.fan_in(
            self.replacements
                .iter()
                .map(|it| it.old.node)
                .filter(|&id| self.replacements.iter().all(|other| other.new != id)),
        );
        let is_cut_off = |id: &NodeId| is_upstream[id.index()] && !is_needed[id.index()];
        let mut going = graph.fan_out(graph.nodes().map(|(id, _)| id).filter(is_cut_off));
        // A constant that nothing reads was an input, and is not to become an output.
        let is_idle = |id: &NodeId| graph[*id].is_unused() && !is_needed[id.index()];
        let constants = self.replacements.iter().filter(|it| it.constant.is_some()).map(|it| it.new);
        going.extend(constants.filter(is_idle));
        graph.remove_all(&going);
        graph.mend_colocation();
    }
}

/// Lets `--fetch` give the name that a tensor is going to have.
fn take_new_names_for_old(interface: &mut Interface, graph: &Graph, renames: &[&Edit]) {
    interface.respell(graph, |name| {
        let node = split_tensor_name(name).0;
        let edit = renames.iter().find(|edit| edit.argument.trim() == node && graph.find(node).is_none())?;
        let old = edit.found.values.first()?;
        Some(match graph[old.node].output_count() {
            Some(0 | 1) => graph[old.node].name().to_owned(),
            _ => format!("{}:{}", graph[old.node].name(), old.port()),
        })
    });
}
