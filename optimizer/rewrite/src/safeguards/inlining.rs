//! Grappler inlines a stateful call only if a control edge leaves it, and ignores one beside a data edge. A call that it
//! does not inline is optimized twice at load.

use grapline_ir::{Effect, NodeId, Op, Operation, Program};

use crate::CallGraph;

/// Gives a `NoOp` back to each call in the top graph that the passes may have taken one from.
pub fn let_grappler_inline(program: &mut Program) {
    let (calls, graph) = (CallGraph::of(program), &program.graph);
    let consumer_of = |call: NodeId| {
        let node = &graph[call];
        // Waiting for a call without side effects changes nothing.
        let is_idle = calls.effect_of(program, node) <= Effect::Reads;
        let has_lost_edge = !node.is_pristine() && !node.is_preserved() && node.control_users().len() == 0;
        let mut consumers = node.uses().iter().map(|used| used.node);
        consumers.find(|&id| is_idle && has_lost_edge && !graph[id].op().is_merge() && !graph[id].op().is_call())
    };
    let stateful = graph.nodes_of(|op| op == Op::StatefulPartitionedCall);
    for (call, consumer) in Vec::from_iter(stateful.filter_map(|(call, _)| Some((call, consumer_of(call)?)))) {
        let graph = &mut program.graph;
        let no_op = graph.add(&format!("{}_done", graph[call].name()), Operation::new(Op::NoOp), &[]);
        graph.add_control(no_op, call);
        graph.add_control(consumer, no_op);
    }
}
