//! One graph under rewriting, with what is known about it kept up to date.

use std::{cell::OnceCell, mem::take, ops::Deref, rc::Rc};

use grapline_ir::{DType, Effect, FrameId, Graph, Node, NodeId, Op, Operation, PartialShape, Program, Value};
use grapline_shapes::{Arguments, Fact, Shapes};
use rustc_hash::FxHashSet;

use crate::{Budget, Calls, Flow, Miss, PassContext, ensure, pieces::Measured, traits::TraitTable};

/// What stays true of a graph from one pass to the next, since rewrites keep the value of every output.
#[derive(Debug, Clone, Default)]
pub(crate) struct Inferred {
    /// For a function's body, what holds at every call.
    arguments: Arguments,
    shapes: OnceCell<Shapes>,
    /// Good for as long as the graph has this revision.
    survey: Option<(u64, Vec<NodeId>, TraitTable)>,
}

impl Inferred {
    pub fn has_shapes(&self) -> bool {
        self.shapes.get().is_some()
    }

    pub fn given(arguments: Arguments) -> Self {
        Self { arguments, ..Self::default() }
    }

    pub fn set_arguments(&mut self, arguments: Arguments) {
        self.arguments = arguments;
    }

    /// Saves inferring them again.
    pub fn adopt(&self, shapes: Option<Shapes>) {
        shapes.into_iter().for_each(|shapes| _ = self.shapes.set(shapes));
    }
}

/// Reads as a [`Graph`]. Its edits keep the model's meaning, or are declined.
pub struct Editor<'a> {
    pub(super) graph: &'a mut Graph,
    pub(super) budget: &'a mut Budget,
    pub(super) traits: TraitTable,
    /// Nodes whose inputs or readers have changed, and that rules should see again.
    pub(super) touched: Vec<NodeId>,
    pub(super) context: &'a mut PassContext,
    /// With the revision that it describes.
    pub(super) flow: Option<(u64, Option<Rc<Flow>>)>,
    pub(super) measured: Measured,
    library: &'a Program,
    calls: &'a Calls,
    inferred: &'a mut Inferred,
    argument_shapes: OnceCell<Vec<PartialShape>>,
    order: Vec<NodeId>,
    order_revision: u64,
    first_revision: u64,
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        if self.graph.revision() == self.first_revision {
            self.inferred.survey = Some((self.first_revision, take(&mut self.order), take(&mut self.traits)));
        }
    }
}

impl Deref for Editor<'_> {
    type Target = Graph;

    #[inline]
    fn deref(&self) -> &Graph {
        self.graph
    }
}

impl<'a> Editor<'a> {
    pub(crate) fn new(
        graph: &'a mut Graph,
        (library, calls): (&'a Program, &'a Calls),
        inferred: &'a mut Inferred,
        budget: &'a mut Budget,
        context: &'a mut PassContext,
    ) -> Self {
        let survey = inferred.survey.take().filter(|(revision, ..)| *revision == graph.revision());
        let (first_revision, order, traits) = survey.unwrap_or_else(|| {
            let order = graph.topological_order();
            let traits = TraitTable::of(graph, &order, library, calls);
            (graph.revision(), order, traits)
        });
        let (touched, order_revision) = (Vec::new(), first_revision);
        Self {
            graph,
            budget,
            traits,
            touched,
            context,
            flow: None,
            measured: Measured::default(),
            library,
            calls,
            inferred,
            argument_shapes: OnceCell::new(),
            order,
            order_revision,
            first_revision,
        }
    }

    pub fn context(&self) -> &PassContext {
        self.context
    }

    /// The model's functions. Its top graph is not to be had through this.
    pub fn library(&self) -> &'a Program {
        self.library
    }

    pub fn calls(&self) -> &'a Calls {
        self.calls
    }

    /// The nodes, each after its predecessors.
    pub fn order(&mut self) -> Vec<NodeId> {
        if self.order_revision != self.graph.revision() {
            (self.order, self.order_revision) = (self.graph.topological_order(), self.graph.revision());
        }
        self.order.clone()
    }

    /// The effect of running the node here, which counts what its functions do and any variable that it looks at.
    #[inline]
    pub fn effect(&self, id: NodeId) -> Effect {
        self.traits.get(id).effect
    }

    /// Whether waiting for the node tells nothing: it always runs, outside any loop, with no effect before it.
    #[inline]
    pub fn is_inert(&self, id: NodeId) -> bool {
        self.traits.get(id).is_inert
    }

    /// Whether the node comes after a `Switch`, so that it may be dead.
    pub fn is_conditional(&self, id: NodeId) -> bool {
        self.traits.get(id).is_conditional
    }

    /// Whether the tensor may share its buffer with a reference variable, and so change after it was produced.
    pub fn is_volatile(&self, value: Value) -> bool {
        self.traits.get(value.node).is_volatile
    }

    /// The loop frame of the node's outputs.
    pub fn frame(&self, id: NodeId) -> FrameId {
        self.traits.get(id).frame
    }

    /// Inferred when first asked for.
    pub fn shapes(&self) -> &Shapes {
        self.inferred.shapes.get_or_init(|| Shapes::infer_given(self.graph, self.library, &self.inferred.arguments))
    }

    pub fn fact(&self, value: Value) -> &Fact {
        self.shapes().of(value)
    }

    /// The static shapes of a function's arguments. Empty for the top graph.
    pub(super) fn argument_shapes(&self) -> &[PartialShape] {
        let function = self.library.lent_body().map(|position| &self.library.functions()[position]);
        self.argument_shapes.get_or_init(|| function.map(|function| function.argument_shapes()).unwrap_or_default())
    }

    /// Brings what is known of a node up to date with its inputs. True if its readers may learn from that.
    pub(super) fn reconsider(&mut self, id: NodeId) -> bool {
        let before = self.traits.get(id);
        // Only a walk over the whole graph sees what comes round a loop.
        if !self[id].op().is_merge() {
            self.traits.update(self.graph, self.library, self.calls, id, before.frame);
        }
        self.refresh_shapes(id) || self.traits.get(id) != before
    }

    fn refresh_shapes(&mut self, id: NodeId) -> bool {
        self.inferred.shapes.get_mut().is_some_and(|shapes| shapes.refresh(self.graph, self.library, id))
    }

    /// Adds a node on the device, and in the frame, of `neighbour`.
    pub(super) fn add_beside(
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
        self.admit(id, self.frame(neighbour));
        id
    }

    /// Works out what is known of a node that was just added, with its edges.
    pub(super) fn admit(&mut self, id: NodeId, frame: FrameId) {
        self.traits.update(self.graph, self.library, self.calls, id, frame);
        self.refresh_shapes(id);
        self.touched.push(id);
    }

    /// Removes the candidates that nothing uses any more, and in turn what only they used.
    pub(super) fn sweep(&mut self, mut candidates: Vec<NodeId>) {
        while let Some(id) = candidates.pop() {
            let node = &self.graph[id];
            if node.is_removed() {
                continue;
            }
            if node.is_unused() && !node.is_preserved() {
                candidates.extend(node.predecessors());
                self.graph.remove(id);
            } else if let [only] = node.uses() {
                // Many rules ask that an operand has no other reader.
                self.touched.push(only.node);
            } else if node.uses().is_empty() {
                self.touched.push(id);
            }
        }
    }

    /// Removes a node that nothing preserved needs, with the other such nodes that use it.
    pub fn remove_unneeded(&mut self, id: NodeId) {
        let mut group = vec![id];
        // In a loop, every node has a user.
        if !self[id].is_unused() {
            let mut seen = FxHashSet::from_iter([id]);
            let mut next = 0;
            while let Some(&member) = group.get(next) {
                next += 1;
                group.extend(self[member].successors().filter(|&user| seen.insert(user)));
            }
        }
        assert!(!group.iter().any(|&member| self[member].is_preserved()), "a preserved node needs it");
        self.graph.remove_all(&group);
    }

    /// Hands all the users of `duplicate` to `original`, which does the same with the same inputs, and removes it
    /// unless it is preserved.
    pub fn merge_duplicate(&mut self, duplicate: NodeId, original: NodeId) {
        for port in 0..self[duplicate].recorded_shapes().len().min(self[original].output_count().unwrap_or(0)) {
            self.pass_shape_on(duplicate.output(port), original.output(port));
        }
        self.assume_constant(original);
        while let Some(&used) = self[duplicate].uses().last() {
            self.graph.set_input(used.node, used.index(), original.output(self.value_read_by(used).port()));
            self.touched.push(used.node);
        }
        for user in self[duplicate].control_users().collect::<Vec<_>>() {
            self.graph.remove_control(user, duplicate);
            self.graph.add_control(user, original);
        }
        if !self[duplicate].is_preserved() {
            self.budget.refund(&self.graph[duplicate]);
            self.sweep(vec![duplicate]);
        } else if let Some(dtype) = self.identity_type(duplicate) {
            self.turn_into(duplicate, Operation::new(Op::Identity).with("T", dtype), &[original.into()], &[]);
        }
    }

    /// Checks that [`Self::merge_duplicate`] would change something, and nothing that a gradient relies on.
    pub fn check_merging(&self, duplicate: NodeId, original: NodeId) -> Result<(), Miss> {
        self.check_merging_keeps_gradients(duplicate, original)?;
        let (node, is_recorded) = (&self[duplicate], !self[original].recorded_shapes().is_empty());
        let mut ports = 0..node.recorded_shapes().len();
        let keeps_shapes =
            ports.all(|port| self.can_pass_shape_on(duplicate.output(port), original.output(port), is_recorded));
        ensure(keeps_shapes, "its static shape says more than its twin's")?;
        let is_named_constant = self.is_feedable_constant(original) && self[original].is_preserved();
        ensure(!is_named_constant || node.is_unused(), "its twin keeps its name, and feeding that would change both")?;
        let gains = !node.is_preserved() || !node.is_unused() || self.identity_type(duplicate).is_some();
        ensure(gains, "both are fetched or kept")
    }

    /// TensorFlow lets any tensor of a top graph be fed, and people do feed constants.
    fn is_feedable_constant(&self, id: NodeId) -> bool {
        self[id].constant().is_some() && self.library.lent_body().is_none()
    }

    /// Notes that more than the readers of a constant now depends on its value.
    pub(super) fn assume_constant(&mut self, id: NodeId) {
        if self.is_feedable_constant(id) {
            self.graph.mark_assumed(id);
        }
    }

    /// The type of the `Identity` that could keep the name of a preserved duplicate, and would be cheaper than it.
    fn identity_type(&self, id: NodeId) -> Option<DType> {
        let is_costly = self.effect(id) == Effect::Pure && !matches!(self[id].op(), Op::Const | Op::Identity);
        self.dtype_of(id.into()).filter(|_| is_costly && self[id].output_count() == Some(1))
    }

    /// Drops the control inputs of `id` that the caller has shown to add nothing.
    pub fn drop_controls(&mut self, id: NodeId, mut is_idle: impl FnMut(NodeId) -> bool) {
        let mut dropped = Vec::new();
        self.graph.retain_controls(id, |_, source| {
            let is_idle = is_idle(source);
            dropped.extend(is_idle.then_some(source));
            !is_idle
        });
        self.touched.push(id);
        self.touched.extend(&dropped);
        self.sweep(dropped);
    }
}
