//! Per-node facts about side effects, ordering and aliasing, propagated from each node's predecessors.

use grapline_ir::{Effect, FrameId, Frames, Graph, Node, NodeId, Op, Program};

use crate::{
    CallGraph,
    analysis::aliasing::{ignores_contents, overwritten},
    checks::gradients::may_carry_gradient,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct NodeInfo {
    /// At least the op's own effect: a consumer of a variable's buffer reads state, and a malformed node may do
    /// anything.
    pub effect: Effect,
    /// A control dependency on the node would be redundant: it always runs, is outside any loop, and depends only on
    /// pure ops and on reads that no write follows.
    pub is_trivial_dep: bool,
    /// An output may share its buffer with a reference variable, and so change after it was produced.
    pub is_volatile: bool,
    /// The node comes after a `Switch`, so it may be dead.
    pub is_conditional: bool,
    /// The model is still to be trained, and a gradient may flow back through an output.
    pub carries_gradient: bool,
    pub frame: FrameId,
}

impl NodeInfo {
    const UNKNOWN: Self = Self {
        effect: Effect::Writes,
        is_trivial_dep: false,
        is_volatile: true,
        is_conditional: true,
        carries_gradient: true,
        frame: FrameId::ROOT,
    };
}

/// Rewrites only remove dependencies, so a stale entry is conservative.
#[derive(Debug, Clone, Default)]
pub(crate) struct NodeInfoTable {
    node_info: Vec<NodeInfo>,
    /// Nodes whose output buffer an in-place op overwrites.
    overwritten: Vec<NodeId>,
    /// By id, for the nodes that existed at the start: whether no write depends on the node.
    is_after_writes: Vec<bool>,
}

impl NodeInfoTable {
    pub fn of(graph: &Graph, order: &[NodeId], library: &Program, calls: &CallGraph) -> Self {
        let node_info = vec![NodeInfo::UNKNOWN; graph.id_bound()];
        let overwritten = overwritten(graph, library, calls.aliasing);
        let mut table = Self { node_info, overwritten, is_after_writes: Vec::new() };
        let frames = Frames::of(graph);
        let mut back_edge_sources = Vec::new();
        for &id in order {
            table.update(graph, library, calls, id, frames.of_outputs(id));
            if graph[id].op().is_next_iteration() {
                back_edge_sources.push(id);
            }
        }
        table.spread_volatility(graph, back_edge_sources);
        if order.iter().any(|&id| table.get(id).effect == Effect::Reads) {
            // The caller of a function may write after it has returned.
            let writers = order.iter().copied().filter(|&id| table.get(id).effect == Effect::Writes);
            table.is_after_writes = graph.fan_in(writers).into_iter().map(|precedes_one| !precedes_one).collect();
            for &id in order {
                table.node_info[id.index()].is_trivial_dep = table.is_trivial_dep(graph, id, table.get(id).effect);
            }
        }
        table
    }

    fn is_trivial_dep(&self, graph: &Graph, id: NodeId, effect: Effect) -> bool {
        let (node, op) = (&graph[id], graph[id].op());
        let orders_nothing = match effect {
            Effect::Pure => true,
            Effect::Reads if op.is_variable() => true,
            // Each run advances its random generator.
            Effect::Reads if node.is_seeded() && (node.is_preserved() || !node.uses().is_empty()) => false,
            Effect::Reads => self.is_after_writes.get(id.index()) == Some(&true),
            Effect::Checks | Effect::Writes => false,
        };
        orders_nothing && !op.is_control_flow() && node.predecessors().all(|source| self.get(source).is_trivial_dep)
    }

    #[inline]
    pub fn get(&self, id: NodeId) -> NodeInfo {
        self.node_info[id.index()]
    }

    /// Recomputes a node's entry from those of its predecessors.
    pub fn update(&mut self, graph: &Graph, library: &Program, calls: &CallGraph, id: NodeId, frame: FrameId) {
        if self.node_info.len() < graph.id_bound() {
            self.node_info.resize(graph.id_bound(), NodeInfo::UNKNOWN);
        }
        let (node, op) = (&graph[id], graph[id].op());
        let is_opaque =
            !node.matches_signature() || has_special_kernel(node) || self.overwritten.binary_search(&id).is_ok();
        let mut effect = if is_opaque { Effect::Writes } else { calls.effect_of(library, node) };
        if op == Op::_Arg && library.edited_function().is_some_and(|function| calls.relays_effects(function)) {
            effect = effect.max(Effect::Checks);
        }
        let mut is_volatile = node.may_output_ref(0)
            || op == Op::_Arg && calls.aliasing.passes_variable
            || self.overwritten.binary_search(&id).is_ok();
        for &input in node.inputs() {
            if self.get(input.node).is_volatile && !graph.is_back_edge(input.node, id) {
                let is_ref = graph[input.node].may_output_ref(input.port());
                is_volatile |= op.may_forward_input();
                if is_ref || !ignores_contents(op) {
                    effect = effect.max(Effect::Reads);
                }
            }
        }
        let is_trivial_dep = self.is_trivial_dep(graph, id, effect);
        let is_conditional = op.is_switch()
            || may_have_dead_outputs(library, calls, node)
            || node.predecessors().any(|source| self.get(source).is_conditional);
        let carries_gradient = library.keeps_gradients()
            && may_carry_gradient(
                node,
                effect,
                node.inputs().iter().any(|input| self.get(input.node).carries_gradient),
            );
        self.node_info[id.index()] =
            NodeInfo { effect, is_trivial_dep, is_volatile, is_conditional, carries_gradient, frame };
    }

    /// Propagates `is_volatile` along back edges, which the topological walk skips.
    fn spread_volatility(&mut self, graph: &Graph, mut pending: Vec<NodeId>) {
        pending.retain(|&id| self.get(id).is_volatile);
        while let Some(id) = pending.pop() {
            for consumer in graph[id].uses().iter().map(|used| used.node) {
                let (op, node_info) = (graph[consumer].op(), &mut self.node_info[consumer.index()]);
                if !ignores_contents(op) {
                    node_info.effect = node_info.effect.max(Effect::Reads);
                }
                if op.may_forward_input() && !std::mem::replace(&mut node_info.is_volatile, true) {
                    pending.push(consumer);
                }
            }
        }
    }
}

pub(crate) fn may_have_dead_outputs(library: &Program, calls: &CallGraph, node: &Node) -> bool {
    let mut may = node.op().is_recv();
    if (node.op() == Op::Other || node.op().is_call()) && node.effect() != Effect::Pure {
        node.for_each_function(&mut |name| {
            may |= library.function_position(name).is_none_or(|function| calls.may_return_dead_results(function));
        });
    }
    may
}

/// Whether an attr selects another kernel, or ties the node to a compiled cluster whose boundary must not change.
pub(crate) fn has_special_kernel(node: &Node) -> bool {
    const PREFIXES: [&str; 5] = ["_kernel", "_tpu_", "_XlaSharding", "_replication_info", "_xla_outside_compilation"];
    let mut names = node.attrs().iter().map(|attr| attr.name()).filter(|name| name.starts_with('_'));
    node.has_internal_attrs() && names.any(|name| PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
}
