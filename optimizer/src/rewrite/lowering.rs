//! TensorFlow turns a marked `If`, `Case` or `While` into `Switch` and `Merge` nodes as it loads a model, and then runs
//! only the part that a fetch needs. Which arguments a body depends on then decides which effects run, and when.

use grapline_ir::{AttrValue, Body, Effect, Graph, Node, NodeId, Op, Program};

use super::{Calls, Editor, Miss, ensure};

impl Calls {
    /// The functions of lowered calls whose arguments may bring the wait for a check or a write.
    pub(super) fn relaying_effects(&self, program: &Program) -> Vec<usize> {
        let mut found = Vec::new();
        for (place, graph) in program.graphs().enumerate().filter(|_| !program.functions().is_empty()) {
            let calls: Vec<_> = graph.nodes_of(Op::is_call).filter(|&(id, _)| is_lowered(graph, id)).collect();
            if calls.is_empty() {
                continue;
            }
            let follows_effect = self.following_effects(program, graph, place > 0);
            for (id, call) in calls {
                let mut functions = Vec::new();
                call.for_each_function(&mut |name| functions.extend(program.function_position(name)));
                let mut sources = call.inputs().iter().map(|input| input.node);
                let mut bodies = functions.iter().filter_map(|&function| program.functions()[function].body());
                let is_loop = matches!(call.op(), Op::While | Op::StatelessWhile);
                if sources.any(|source| follows_effect[source.index()] && !graph.has_control(id, source))
                    || is_loop && bodies.any(|body| self.hands_effect_round(program, body))
                {
                    found.extend(functions);
                }
            }
        }
        found
    }

    /// By id. In a body, a check that is preserved runs whatever needs it.
    fn following_effects(&self, program: &Program, graph: &Graph, is_body: bool) -> Vec<bool> {
        let is_source = |node: &Node| match self.own_effect(program, node) {
            Effect::Checks => !(is_body && node.is_preserved()),
            effect => effect == Effect::Writes,
        };
        let mut follows = vec![false; graph.id_bound()];
        let mut pending: Vec<_> = graph.nodes().filter(|(_, node)| is_source(node)).map(|(id, _)| id).collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut follows[id.index()], true) {
                pending.extend(graph[id].successors());
            }
        }
        follows
    }

    /// Whether the next iteration waits for some effect only through its arguments, and not as a control result.
    fn hands_effect_round(&self, program: &Program, body: &Body) -> bool {
        let is_awaited = body.graph.fan_in(body.control_results.iter().map(|&(_, id)| id));
        body.graph.nodes().any(|(id, node)| !is_awaited[id.index()] && self.own_effect(program, node) > Effect::Reads)
    }

    fn own_effect(&self, program: &Program, node: &Node) -> Effect {
        if node.op() == Op::_Retval || node.op().is_control_flow() {
            Effect::Pure
        } else {
            self.effect_of(program, node)
        }
    }
}

impl Editor<'_> {
    /// Checks that no more effects run if all of a call's readers wait for all its inputs, and for all of `function`.
    pub fn check_runs_whole(&self, call: NodeId, function: &str) -> Result<(), Miss> {
        let is_awaited = self[call].control_users().len() > 0 || self[call].is_preserved();
        let runs_whole = |it| !self.calls().is_pinned(it) && (is_awaited || self.calls().effect(it) <= Effect::Reads);
        ensure(
            !is_lowered(self, call) || self.library().function_position(function).is_some_and(runs_whole),
            "TensorFlow may run only a part of it, and leave out an effect",
        )
    }
}

pub(super) fn is_lowered(graph: &Graph, call: NodeId) -> bool {
    graph[call].op().is_call()
        && !matches!(graph[call].op(), Op::PartitionedCall | Op::StatefulPartitionedCall)
        && graph[call].given_attr("_lower_using_switch_merge") == Some(&AttrValue::Bool(true))
}
