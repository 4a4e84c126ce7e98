//! Deadness analysis for TF1 control flow: when each node is alive, and which side effects are upstream of it.
//!
//! A node is dead if any input is, control inputs included; a `Merge` only if all its data inputs are. Inside a loop, a
//! condition describes one iteration. Loops are first assumed to be *regular*, as TensorFlow builds them: all their
//! variables enter together, and iterate exactly when the one `LoopCond` is true. An irregular loop gets opaque
//! conditions.

use std::rc::Rc;

use grapline_ir::{Effect, FrameId, NodeId, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Editor, Miss,
    analysis::{
        condition::{Condition, Term},
        node_info::may_have_dead_outputs,
    },
    editor::dependencies::Dependency,
    ensure,
};

/// After this many restarts, all loops are treated as irregular.
const MAX_RESTARTS: usize = 3;
/// How many nodes a predicate is traced back through.
const MAX_COPIES: usize = 32;

/// A snapshot: nothing is known about nodes that were added after the analysis.
#[derive(Debug)]
pub struct Deadness {
    nodes: Vec<Condition>,
    /// The outputs that are not simply alive when their node is.
    outputs: FxHashMap<Value, Condition>,
    effect_before: Vec<Effect>,
    /// The `LoopCond` of each regular loop.
    loops: FxHashMap<FrameId, NodeId>,
}

impl Deadness {
    /// `None` if the graph has no TF1 control flow, or if its gradients must be kept.
    pub fn of(graph: &mut Editor) -> Option<Rc<Self>> {
        if graph.deadness.as_ref().is_none_or(|(revision, _)| *revision != graph.revision()) {
            graph.deadness = Some((graph.revision(), Self::analyze(graph).map(Rc::new)));
        }
        graph.deadness.as_ref()?.1.clone()
    }

    fn analyze(graph: &mut Editor) -> Option<Self> {
        if graph.keeps_gradients() || graph.nodes_of(Op::is_control_flow).next().is_none() {
            return None;
        }
        let order = graph.order();
        let loop_conds = order.iter().filter(|&&id| graph[id].op() == Op::LoopCond);
        let loops = loop_conds.map(|&id| (graph.frame(id), id)).filter(|&(frame, _)| frame != FrameId::ROOT).collect();
        let mut deadness = Self { nodes: Vec::new(), outputs: FxHashMap::default(), effect_before: Vec::new(), loops };
        for restarts in 0.. {
            deadness.nodes = vec![Condition::ALWAYS; graph.id_bound()];
            deadness.outputs.clear();
            order.iter().for_each(|&id| deadness.visit(graph, id));
            let irregular: FxHashSet<_> =
                order.iter().filter_map(|&id| deadness.irregular_loop_at(graph, id)).collect();
            if irregular.is_empty() {
                break;
            }
            deadness.loops.retain(|frame, _| restarts < MAX_RESTARTS && !irregular.contains(frame));
        }
        deadness.spread_effects(graph, order);
        Some(deadness)
    }

    pub fn is_dead(&self, id: NodeId) -> bool {
        self.when(Dependency::Node(id)).is_never()
    }

    pub fn is_dead_output(&self, value: Value) -> bool {
        self.when_output(value).is_never()
    }

    /// The strongest effect of the node or of anything upstream, in any iteration.
    pub fn effect_before(&self, id: NodeId) -> Effect {
        self.effect_before.get(id.index()).copied().unwrap_or(Effect::Writes)
    }

    /// Checks that the node's outputs are outside any loop, or in a regular one.
    pub fn check_frame(&self, graph: &Editor, id: NodeId) -> Result<(), Miss> {
        let frame = graph.frame(id);
        ensure(frame == FrameId::ROOT || self.loops.contains_key(&frame), "its loop has a nonstandard structure")
    }

    pub fn loop_cond_of(&self, frame: FrameId) -> Option<NodeId> {
        self.loops.get(&frame).copied()
    }

    /// The condition under which a node or an output is alive.
    pub fn when(&self, dep: Dependency) -> Condition {
        let own = if let Dependency::Value(value) = dep { self.outputs.get(&value) } else { None };
        own.or(self.nodes.get(dep.node().index())).cloned().unwrap_or_else(|| Condition::opaque(dep))
    }

    pub fn when_output(&self, value: Value) -> Condition {
        self.when(Dependency::Value(value))
    }

    /// The condition that all of `deps` are alive. It is weakened if it would get too long.
    pub fn when_all(&self, deps: impl Iterator<Item = Dependency>) -> Condition {
        deps.map(|dep| self.when(dep)).fold(Condition::ALWAYS, |all, next| {
            if all.is_too_long() && !next.is_never() { all } else { all.and(&next) }
        })
    }

    /// The condition that a `LoopCond` runs and outputs `truth`.
    pub fn when_cond_is(&self, loop_cond: NodeId, truth: bool) -> Condition {
        self.when(Dependency::Node(loop_cond)).with(Term::Is(loop_cond.into(), truth))
    }

    fn visit(&mut self, graph: &Editor, id: NodeId) {
        let (node, op) = (&graph[id], graph[id].op());
        let alive = Some(self.when_executed(graph, id)).filter(|alive| !alive.is_too_long());
        let alive = alive.unwrap_or_else(|| Condition::opaque(Dependency::Node(id)));
        let runs_once = op.is_enter() && !node.is_constant_enter() && self.check_frame(graph, id).is_err();
        let may_be_dead = op.is_switch() || runs_once || may_have_dead_outputs(graph.library(), graph.calls(), node);
        if may_be_dead || node.is_fed() && alive != Condition::ALWAYS {
            let is_branch = matches!(op, Op::Switch | Op::RefSwitch) && node.matches_signature();
            for value in (0..node.output_count().unwrap_or(0)).map(|port| id.output(port)) {
                let condition = match () {
                    _ if node.is_fed() => Condition::opaque(Dependency::Value(value)),
                    _ if is_branch => when_taken(graph, value, alive.clone()),
                    _ => alive.clone().with(Term::Alive(Dependency::Value(value))),
                };
                self.outputs.insert(value, condition);
            }
        }
        self.nodes[id.index()] = if runs_once { alive.with(Term::Alive(Dependency::Node(id))) } else { alive };
    }

    fn when_executed(&self, graph: &Editor, id: NodeId) -> Condition {
        let (node, op, unknown) = (&graph[id], graph[id].op(), Term::Alive(Dependency::Node(id)));
        if op.is_merge() {
            let entering = node.inputs().iter().filter(|input| !graph.is_back_edge(input.node, id));
            let choices: Vec<_> = entering.map(|&input| self.when_output(input)).collect();
            // One dead `Enter` makes a `Merge` dead, whatever else it has.
            let is_entered = choices.len() > 1 && node.inputs().iter().any(|input| graph[input.node].op().is_enter());
            let is_opaque = is_entered || self.check_frame(graph, id).is_err();
            return if is_opaque { Condition::ALWAYS.with(unknown) } else { Condition::any(choices, unknown) };
        }
        let alive = self.when_all(edges_of(graph, id));
        if op.is_exit() && !alive.is_never() {
            let loop_cond = node.inputs().first().and_then(|input| self.loop_cond_of(graph.frame(input.node)));
            let loop_cond = loop_cond.filter(|&loop_cond| alive == self.when_cond_is(loop_cond, false));
            return loop_cond
                .map_or(Condition::ALWAYS.with(unknown), |loop_cond| self.when(Dependency::Node(loop_cond)));
        }
        if op == Op::ControlTrigger { Condition::ALWAYS.with(unknown) } else { alive }
    }

    /// The node's frame, if its loop was assumed to be regular and the node contradicts that.
    fn irregular_loop_at(&self, graph: &Editor, id: NodeId) -> Option<FrameId> {
        let (node, op, frame) = (&graph[id], graph[id].op(), graph.frame(id));
        let (loop_cond, alive) = (self.loop_cond_of(frame)?, &self.nodes[id.index()]);
        let feeds_variables =
            || node.control_users().len() == 0 && node.successors().all(|it| graph.enter_and_next(it).is_some());
        let fits = match () {
            _ if op == Op::LoopCond => id == loop_cond,
            _ if op.is_next_iteration() => *alive == self.when_cond_is(loop_cond, true) && feeds_variables(),
            _ if op.is_enter() && !node.is_constant_enter() => feeds_variables(),
            _ if graph.enter_and_next(id).is_some() => *alive == self.nodes[loop_cond.index()],
            _ => true,
        };
        (!fits || node.is_fed() || op.is_control_flow() && !node.matches_signature()).then_some(frame)
    }

    fn spread_effects(&mut self, graph: &Editor, mut pending: Vec<NodeId>) {
        self.effect_before = vec![Effect::Pure; graph.id_bound()];
        for &id in &pending {
            self.effect_before[id.index()] = self.effect_at(graph, id);
        }
        pending.reverse();
        while let Some(id) = pending.pop() {
            for user in graph[id].successors() {
                if self.effect_before[user.index()] < self.effect_before[id.index()] {
                    self.effect_before[user.index()] = self.effect_before[id.index()];
                    pending.push(user);
                }
            }
        }
    }

    /// The node's own effect, if it ever runs and anything could be ordered against it.
    pub fn effect_at(&self, graph: &Editor, id: NodeId) -> Effect {
        match graph.effect(id) {
            _ if self.is_dead(id) || graph.is_trivial_dep(id) => Effect::Pure,
            effect if graph[id].op().is_control_flow() => effect.min(Effect::Reads),
            effect => effect,
        }
    }
}

/// The data and control inputs of a node.
pub fn edges_of<'g>(graph: &'g Editor, id: NodeId) -> impl Iterator<Item = Dependency> + 'g {
    graph[id].inputs().iter().map(|&input| Dependency::Value(input)).chain(graph[id].controls().map(Dependency::Node))
}

/// When one output of a `Switch` is alive, given when the `Switch` is.
fn when_taken(graph: &Editor, output: Value, alive: Condition) -> Condition {
    let (mut predicate, mut truth) = (graph[output.node].inputs()[1], output.port() == 1);
    if graph[predicate.node].op() == Op::LoopCond {
        return alive.with(Term::Is(predicate, truth));
    } else if graph.is_volatile(predicate) {
        // Each consumer may read a different value.
        return alive.with(Term::Is(output.node.into(), truth));
    } else if let Ok(known) = graph.truth(predicate) {
        return if known == truth { alive } else { Condition::NEVER };
    }
    for _ in 0..MAX_COPIES {
        let node = &graph[predicate.node];
        let is_copy = matches!(node.op(), Op::Identity | Op::Switch | Op::LogicalNot)
            || node.op() == Op::Enter && node.is_constant_enter();
        if !is_copy || !graph.is_pure(predicate.node) {
            break;
        }
        (predicate, truth) = (node.inputs()[0], truth != (node.op() == Op::LogicalNot));
    }
    alive.with(Term::Is(predicate, truth))
}
