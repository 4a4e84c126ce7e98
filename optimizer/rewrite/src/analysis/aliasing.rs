//! Alias analysis for buffers that get overwritten. A copy of such a tensor is not redundant, and two equal ones cannot
//! be merged.

use std::collections::BTreeSet;

use grapline_ir::{Graph, Node, NodeId, Op, Program, Signature};

/// Aliasing across function calls. It is rare, so one answer covers the whole program.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct AcrossCalls {
    /// An argument may share the buffer of a reference variable.
    pub passes_variable: bool,
    /// An in-place op may overwrite an argument or a result.
    pub overwrites: bool,
}

impl AcrossCalls {
    pub fn of(program: &Program) -> Self {
        if program.functions().is_empty() {
            return Self::default();
        }
        let overwrites = program.graphs().any(|graph| graph.nodes_of(Op::writes_in_place).next().is_some());
        Self { passes_variable: program.graphs().any(|graph| passes_variable(graph, program)), overwrites }
    }
}

fn is_call(node: &Node, library: &Program) -> bool {
    node.op().is_call() || node.op() == Op::Other && library.function(node.op_name()).is_some()
}

fn passes_variable(graph: &Graph, library: &Program) -> bool {
    let candidates = graph.nodes_of(|op| op.signature().is_some_and(Signature::has_ref_output));
    let mut pending: Vec<_> = candidates.filter(|(_, node)| node.may_output_ref(0)).map(|(id, _)| id).collect();
    let mut is_seen = vec![false; if pending.is_empty() { 0 } else { graph.id_bound() }];
    while let Some(id) = pending.pop() {
        for consumer in graph[id].uses().iter().map(|used| used.node) {
            if is_call(&graph[consumer], library) {
                return true;
            }
            if graph[consumer].op().may_forward_input() && !std::mem::replace(&mut is_seen[consumer.index()], true) {
                pending.push(consumer);
            }
        }
    }
    false
}

/// The nodes whose output buffer an in-place op may overwrite, sorted.
pub(crate) fn overwritten(graph: &Graph, library: &Program, across_calls: AcrossCalls) -> Vec<NodeId> {
    let mut pending = Vec::new();
    for (_, node) in graph.nodes_of(|op| across_calls.overwrites || op.writes_in_place()) {
        let escapes = across_calls.overwrites && (node.op() == Op::_Retval || is_call(node, library));
        let count = if escapes { node.inputs().len() } else { usize::from(node.op().writes_in_place()) };
        pending.extend(node.inputs().iter().take(count).map(|input| input.node));
    }
    let mut found = BTreeSet::new();
    while let Some(id) = pending.pop() {
        if found.insert(id) && graph[id].op().may_forward_input() {
            pending.extend(graph[id].inputs().iter().map(|input| input.node));
        }
    }
    found.into_iter().collect()
}

/// Forwards its input's buffer, or reads only the shape.
pub(crate) fn ignores_contents(op: Op) -> bool {
    op.reads_only_shape() || matches!(op, Op::Identity | Op::IdentityN | Op::StopGradient | Op::PreventGradient)
}
