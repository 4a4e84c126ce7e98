//! The primitive edits that patches are applied with. Each keeps the editor's analyses up to date.

use grapline_ir::{FrameId, Node, NodeId, OUTPUT_SHAPES, Op, Operation, Value};
use smallvec::SmallVec;

use super::{
    Editor,
    dependencies::{Controls, Dependency},
};
use crate::{apply::static_shapes::inherit_shapes, checks::lowering::LOWER};

/// Attrs that describe the old op, and are dropped when a node is replaced.
const STALE_ATTRS: [&str; 4] = [OUTPUT_SHAPES, "_gradient_op_type", "_read_only_resource_inputs", LOWER];

impl Editor<'_> {
    /// Points the consumers of each output of `root` at its replacement, and adds the control inputs that come with it.
    pub(crate) fn redirect_consumers(&mut self, root: NodeId, outputs: &[Option<(Value, Controls)>]) {
        for used in SmallVec::<[_; 8]>::from_slice(self[root].uses()) {
            let Some(Some((value, controls))) = outputs.get(self.value_read_by(used).port()) else { continue };
            self.graph.set_input(used.node, used.index(), *value);
            controls.iter().for_each(|&source| self.graph.add_control(used.node, source));
            self.touched.push(used.node);
        }
    }

    pub(crate) fn control_sources(&mut self, deps: &[Dependency], replaced: NodeId) -> Controls {
        deps.iter().map(|&dep| self.control_source(dep, replaced)).collect()
    }

    /// Replaces a node's op and inputs with equivalent ones. The node keeps its name and its users.
    pub(crate) fn replace_node(&mut self, id: NodeId, mut operation: Operation, inputs: &[Value], controls: &[NodeId]) {
        inherit_shapes(self, id, &mut operation);
        for attr in self[id].attrs().iter().filter(|attr| attr.name().starts_with('_')) {
            if !STALE_ATTRS.contains(&attr.name()) {
                operation.set_attr(attr.clone());
            }
        }
        let former: Vec<_> = self[id].predecessors().collect();
        self.graph.set_operation(id, operation);
        self.graph.set_inputs(id, inputs);
        self.graph.clear_controls(id);
        controls.iter().for_each(|&source| self.graph.add_control(id, source));
        self.reanalyze(id);
        self.touched.push(id);
        self.touched.extend(self.graph[id].uses().iter().map(|used| used.node));
        self.remove_unused(former);
    }

    /// Updates the analyses of a node from its inputs. True if they changed, so that its consumers need updating too.
    pub(crate) fn reanalyze(&mut self, id: NodeId) -> bool {
        let before = self.node_info.get(id);
        // Only a walk over the whole graph can follow back edges.
        if !self[id].op().is_merge() {
            self.node_info.update(self.graph, self.library, self.calls, id, before.frame);
        }
        self.refresh_shapes(id) || self.node_info.get(id) != before
    }

    fn refresh_shapes(&mut self, id: NodeId) -> bool {
        self.inferred.shapes.get_mut().is_some_and(|shapes| shapes.refresh(self.graph, self.library, id))
    }

    /// Adds a node on the device, and in the frame, of `neighbour`.
    pub(crate) fn add_beside(
        &mut self,
        neighbour: NodeId,
        name: &str,
        mut operation: Operation,
        inputs: &[Value],
        controls: &[NodeId],
    ) -> NodeId {
        // A copy of another node's operation has that node's shapes.
        operation.forget_shapes();
        if let Some(colocation) = self[neighbour].attrs().iter().find(|attr| attr.name() == Node::COLOCATION_ATTR) {
            operation.set_attr(colocation.clone());
        }
        let id = self.graph.add(name, operation, inputs);
        self.graph.set_device(id, self[neighbour].device().cloned());
        controls.iter().for_each(|&source| self.graph.add_control(id, source));
        self.analyze_new_node(id, self.frame(neighbour));
        id
    }

    /// Analyzes a node that was just added. Its edges must be in place.
    pub(crate) fn analyze_new_node(&mut self, id: NodeId, frame: FrameId) {
        self.node_info.update(self.graph, self.library, self.calls, id, frame);
        self.refresh_shapes(id);
        self.touched.push(id);
    }

    /// Removes the candidates that are unused, and then any predecessors that this leaves unused.
    pub(crate) fn remove_unused(&mut self, mut candidates: Vec<NodeId>) {
        while let Some(id) = candidates.pop() {
            let node = &self.graph[id];
            if node.is_removed() {
                continue;
            }
            if node.is_unused() && !node.is_preserved() {
                candidates.extend(node.predecessors());
                self.graph.remove(id);
            } else if let [only] = node.uses() {
                // Many rules require an operand to have only one consumer.
                self.touched.push(only.node);
            } else if node.uses().is_empty() {
                self.touched.push(id);
            }
        }
    }

    /// Records that a rewrite relied on a constant's value, so that feeding the constant is no longer safe.
    pub(crate) fn assume_constant(&mut self, id: NodeId) {
        if self.is_feedable_constant(id) {
            self.graph.mark_assumed(id);
        }
    }

    /// The node to draw a control edge from, to express `dep`. A dependency on one output may need a new `Identity`.
    pub(crate) fn control_source(&mut self, dep: Dependency, replaced: NodeId) -> NodeId {
        let Some(value) = self.value_needing_identity(dep) else { return dep.node() };
        self.existing_identity(value, replaced).unwrap_or_else(|| {
            let dtype = self.dtype_of(value).expect("the anchor was checked");
            let name = format!("{}/output_{}", self[value.node].name(), value.port());
            self.add_beside(value.node, &name, Operation::new(Op::Identity).with("T", dtype), &[value], &[])
        })
    }
}
