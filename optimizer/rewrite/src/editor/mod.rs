//! The editor: one graph being rewritten, with analyses that are kept up to date.

mod concat;
pub(crate) mod dependencies;
mod edit;
mod query;

use std::{cell::OnceCell, mem::take, ops::Deref, rc::Rc};

use grapline_ir::{Effect, FrameId, Graph, NodeId, PartialShape, Program, Value};
use grapline_shapes::{Arguments, Fact, Shapes};

use crate::{
    Action, CallGraph, Deadness, HeldBack, Miss, Numerics, PassContext, Patch, Rule,
    analysis::node_info::NodeInfoTable,
    apply::{apply, outputs::check_replaceable},
    checks::growth::Budget,
    editor::concat::ConcatOffsets,
    ensure,
};

/// Analyses of a graph that stay valid from one pass to the next, since rewrites keep the value of every output.
#[derive(Debug, Clone, Default)]
pub(crate) struct Inferred {
    /// For a function's body, what holds at every call.
    arguments: Arguments,
    shapes: OnceCell<Shapes>,
    /// The topological order and the node table, with the graph revision that they are valid for.
    cached_order: Option<(u64, Vec<NodeId>, NodeInfoTable)>,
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

    /// Takes shapes that were already inferred.
    pub fn adopt(&self, shapes: Option<Shapes>) {
        shapes.into_iter().for_each(|shapes| _ = self.shapes.set(shapes));
    }
}

/// Dereferences to a [`Graph`], and changes it only through [`Self::attempt`].
pub struct Editor<'a> {
    pub(crate) graph: &'a mut Graph,
    pub(crate) budget: &'a mut Budget,
    pub(crate) node_info: NodeInfoTable,
    /// Nodes whose inputs or consumers have changed, and that rules should see again.
    pub(crate) touched: Vec<NodeId>,
    pub(crate) context: &'a mut PassContext,
    /// Cached, with the graph revision that it is valid for.
    pub(crate) deadness: Option<(u64, Option<Rc<Deadness>>)>,
    pub(crate) concat_offsets: ConcatOffsets,
    library: &'a Program,
    calls: &'a CallGraph,
    inferred: &'a mut Inferred,
    argument_shapes: OnceCell<Vec<PartialShape>>,
    order: Vec<NodeId>,
    order_revision: u64,
    first_revision: u64,
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        if self.graph.revision() == self.first_revision {
            self.inferred.cached_order = Some((self.first_revision, take(&mut self.order), take(&mut self.node_info)));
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
        (library, calls): (&'a Program, &'a CallGraph),
        inferred: &'a mut Inferred,
        budget: &'a mut Budget,
        context: &'a mut PassContext,
    ) -> Self {
        let cached_order = inferred.cached_order.take().filter(|(revision, ..)| *revision == graph.revision());
        let (first_revision, order, node_info) = cached_order.unwrap_or_else(|| {
            let order = graph.topological_order();
            let node_info = NodeInfoTable::of(graph, &order, library, calls);
            (graph.revision(), order, node_info)
        });
        let (touched, order_revision) = (Vec::new(), first_revision);
        Self {
            graph,
            budget,
            node_info,
            touched,
            context,
            deadness: None,
            concat_offsets: ConcatOffsets::default(),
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

    /// Whether the numerics level in force is `level` or a looser one.
    pub fn allows(&self, level: Numerics) -> bool {
        self.context.numerics() >= level
    }

    /// The model's function library. The top graph is not available through it.
    pub fn library(&self) -> &'a Program {
        self.library
    }

    pub fn calls(&self) -> &'a CallGraph {
        self.calls
    }

    /// The nodes in topological order.
    pub fn order(&mut self) -> Vec<NodeId> {
        if self.order_revision != self.graph.revision() {
            (self.order, self.order_revision) = (self.graph.topological_order(), self.graph.revision());
        }
        self.order.clone()
    }

    /// The node's effect, including those of its callees and of reading a reference variable.
    #[inline]
    pub fn effect(&self, id: NodeId) -> Effect {
        self.node_info.get(id).effect
    }

    /// Whether a control dependency on the node would be redundant: it always runs, is outside any loop, and has no
    /// side effect upstream.
    #[inline]
    pub fn is_trivial_dep(&self, id: NodeId) -> bool {
        self.node_info.get(id).is_trivial_dep
    }

    /// Whether the node comes after a `Switch`, so that it may be dead.
    pub(crate) fn is_conditional(&self, id: NodeId) -> bool {
        self.node_info.get(id).is_conditional
    }

    /// Whether the tensor may share its buffer with a reference variable, and so change after it was produced.
    pub fn is_volatile(&self, value: Value) -> bool {
        self.node_info.get(value.node).is_volatile
    }

    /// The loop frame of the node's outputs.
    pub fn frame(&self, id: NodeId) -> FrameId {
        self.node_info.get(id).frame
    }

    /// Inferred when first asked for.
    pub fn shapes(&self) -> &Shapes {
        self.inferred.shapes.get_or_init(|| Shapes::infer_given(self.graph, self.library, &self.inferred.arguments))
    }

    /// What shape inference knows about a tensor.
    pub fn fact(&self, value: Value) -> &Fact {
        self.shapes().of(value)
    }

    /// The static shapes of a function's arguments. Empty for the top graph.
    pub(crate) fn argument_shapes(&self) -> &[PartialShape] {
        let function = self.library.edited_function().map(|position| &self.library.functions()[position]);
        self.argument_shapes.get_or_init(|| function.map(|function| function.argument_shapes()).unwrap_or_default())
    }

    /// TensorFlow lets any tensor of a top graph be fed, and people do feed constants.
    pub(crate) fn is_feedable_constant(&self, id: NodeId) -> bool {
        self[id].constant().is_some() && self.library.edited_function().is_none()
    }

    /// Whether the user wants to know why rules decline at this node.
    #[inline]
    pub fn is_explained(&self, id: NodeId) -> bool {
        self.context.trace.explanations.iter().any(|explanation| explanation.node == self.graph[id].name())
    }

    /// Applies one rule at one node, or says why it does not apply.
    pub fn try_rule(&mut self, rule: &Rule, root: NodeId) -> Result<(), Miss> {
        if let Action::Pattern(_, matcher) = rule.action {
            ensure(matcher.may_match(self, root) || self.is_explained(root), "it does not match")?;
        }
        self.attempt(rule, root, |editor| match rule.action {
            Action::Pattern(_, matcher) => check_replaceable(editor, root).and_then(|()| matcher.propose(editor, root)),
            Action::Patch(_, propose) => {
                check_replaceable(editor, root)?;
                let patch = propose(editor, root)?;
                Ok(if rule.numerics == Numerics::Exact { patch } else { patch.inexact() })
            }
            Action::Edges(_, propose) => propose(editor, root),
            Action::Graph(_) | Action::Program(_) => Err(Miss("the rule works on whole graphs, not on one node")),
        })
    }

    /// Applies the patch that `propose` returns. Every rewrite goes through here, so that it is counted and explained,
    /// or skipped once the limit on rewrites is reached.
    pub fn attempt(
        &mut self,
        rule: &Rule,
        root: NodeId,
        propose: impl FnOnce(&Self) -> Result<Patch, Miss>,
    ) -> Result<(), Miss> {
        ensure(!self.context.trace.is_exhausted(), "the limit on rewrites is reached")?;
        let before = self.context.trace.snapshots(self.graph);
        let started = self.context.start_clock();
        let is_held_back = self.context.trace.held_back.has(rule.name, self.graph[root].name());
        let outcome = ensure(!is_held_back, HeldBack::REASON)
            .and_then(|()| propose(self))
            .and_then(|patch| apply(self, root, patch));
        self.context.stop_clock(rule.name, started);
        let (trace, name) = (&mut self.context.trace, self.graph[root].name());
        match outcome {
            Ok(()) => trace.record(Some(rule.name), Some(name), self.graph, before),
            Err(miss) => trace.record_refusal(rule.name, name, miss.0),
        }
        outcome.inspect(|()| self.context.count(rule.name, 1))
    }
}
