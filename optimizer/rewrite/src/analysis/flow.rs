//! When each node of first-generation control flow is alive, and which effects lie behind it.
//!
//! A node is dead if any input is, control inputs included; a `Merge` only if all its data inputs are. Inside a loop,
//! a condition speaks of one iteration. Loops are first taken to be *regular*, as TensorFlow builds them: all their
//! variables enter together, and go round exactly when the one `LoopCond` is true. One that is not stays opaque.

use std::rc::Rc;

use grapline_ir::{Effect, FrameId, NodeId, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Editor, Miss,
    analysis::{
        condition::{Condition, Term},
        traits::may_give_dead_outputs,
    },
    editor::waits::Wait,
    ensure,
};

/// After this many fresh starts, no loop is taken to be regular.
const MAX_RESTARTS: usize = 3;
/// How far back a predicate is followed.
const MAX_COPIES: usize = 32;

/// Describes a graph as it stood. Of a node that was added since, nothing is known.
#[derive(Debug)]
pub struct Flow {
    nodes: Vec<Condition>,
    /// The outputs that are not simply alive when their node is.
    outputs: FxHashMap<Value, Condition>,
    behind: Vec<Effect>,
    /// The `LoopCond` of each regular loop.
    loops: FxHashMap<FrameId, NodeId>,
}

impl Flow {
    /// `None` if there is no such control flow, or if gradients will be derived from its form.
    pub fn of(graph: &mut Editor) -> Option<Rc<Self>> {
        if graph.flow.as_ref().is_none_or(|(revision, _)| *revision != graph.revision()) {
            graph.flow = Some((graph.revision(), Self::anew(graph).map(Rc::new)));
        }
        graph.flow.as_ref()?.1.clone()
    }

    fn anew(graph: &mut Editor) -> Option<Self> {
        if graph.keeps_gradients() || graph.nodes_of(Op::is_control_flow).next().is_none() {
            return None;
        }
        let order = graph.order();
        let tests = order.iter().filter(|&&id| graph[id].op() == Op::LoopCond);
        let loops = tests.map(|&id| (graph.frame(id), id)).filter(|&(frame, _)| frame != FrameId::ROOT).collect();
        let mut flow = Self { nodes: Vec::new(), outputs: FxHashMap::default(), behind: Vec::new(), loops };
        for restarts in 0.. {
            flow.nodes = vec![Condition::ALWAYS; graph.id_bound()];
            flow.outputs.clear();
            order.iter().for_each(|&id| flow.visit(graph, id));
            let irregular: FxHashSet<_> = order.iter().filter_map(|&id| flow.loop_broken_by(graph, id)).collect();
            if irregular.is_empty() {
                break;
            }
            flow.loops.retain(|frame, _| restarts < MAX_RESTARTS && !irregular.contains(frame));
        }
        flow.spread_effects(graph, order);
        Some(flow)
    }

    pub fn is_dead(&self, id: NodeId) -> bool {
        self.when(Wait::Node(id)).is_never()
    }

    pub fn is_dead_output(&self, value: Value) -> bool {
        self.when_given(value).is_never()
    }

    /// The strongest effect that may happen at the node or before it, in any iteration.
    pub fn behind(&self, id: NodeId) -> Effect {
        self.behind.get(id.index()).copied().unwrap_or(Effect::Writes)
    }

    /// Checks that the node's outputs are outside any loop, or in a regular one.
    pub fn check_frame(&self, graph: &Editor, id: NodeId) -> Result<(), Miss> {
        let frame = graph.frame(id);
        ensure(frame == FrameId::ROOT || self.loops.contains_key(&frame), "it is in a loop of an unusual form")
    }

    pub fn test_of(&self, frame: FrameId) -> Option<NodeId> {
        self.loops.get(&frame).copied()
    }

    pub fn when(&self, wait: Wait) -> Condition {
        let own = if let Wait::Value(value) = wait { self.outputs.get(&value) } else { None };
        own.or(self.nodes.get(wait.node().index())).cloned().unwrap_or_else(|| Condition::opaque(wait))
    }

    pub fn when_given(&self, value: Value) -> Condition {
        self.when(Wait::Value(value))
    }

    /// Exact unless it [is too long](Condition::is_too_long), and then weaker.
    pub fn when_all(&self, waits: impl Iterator<Item = Wait>) -> Condition {
        waits.map(|wait| self.when(wait)).fold(Condition::ALWAYS, |all, next| {
            if all.is_too_long() && !next.is_never() { all } else { all.and(&next) }
        })
    }

    /// When the test of a loop runs and gives `truth`.
    pub fn when_tested(&self, test: NodeId, truth: bool) -> Condition {
        self.when(Wait::Node(test)).with(Term::Is(test.into(), truth))
    }

    fn visit(&mut self, graph: &Editor, id: NodeId) {
        let (node, op) = (&graph[id], graph[id].op());
        let alive = Some(self.when_run(graph, id)).filter(|alive| !alive.is_too_long());
        let alive = alive.unwrap_or_else(|| Condition::opaque(Wait::Node(id)));
        let runs_once = op.is_enter() && !node.is_constant_enter() && self.check_frame(graph, id).is_err();
        let may_be_dead = op.is_switch() || runs_once || may_give_dead_outputs(graph.library(), graph.calls(), node);
        if may_be_dead || node.is_fed() && alive != Condition::ALWAYS {
            let is_branch = matches!(op, Op::Switch | Op::RefSwitch) && node.fits_signature();
            for value in (0..node.output_count().unwrap_or(0)).map(|port| id.output(port)) {
                let given = match () {
                    _ if node.is_fed() => Condition::opaque(Wait::Value(value)),
                    _ if is_branch => when_taken(graph, value, alive.clone()),
                    _ => alive.clone().with(Term::Alive(Wait::Value(value))),
                };
                self.outputs.insert(value, given);
            }
        }
        self.nodes[id.index()] = if runs_once { alive.with(Term::Alive(Wait::Node(id))) } else { alive };
    }

    fn when_run(&self, graph: &Editor, id: NodeId) -> Condition {
        let (node, op, unknown) = (&graph[id], graph[id].op(), Term::Alive(Wait::Node(id)));
        if op.is_merge() {
            let entering = node.inputs().iter().filter(|input| !graph.is_back_edge(input.node, id));
            let choices: Vec<_> = entering.map(|&input| self.when_given(input)).collect();
            // One dead `Enter` makes a `Merge` dead, whatever else it has.
            let is_entered = choices.len() > 1 && node.inputs().iter().any(|input| graph[input.node].op().is_enter());
            let is_opaque = is_entered || self.check_frame(graph, id).is_err();
            return if is_opaque { Condition::ALWAYS.with(unknown) } else { Condition::any(choices, unknown) };
        }
        let alive = self.when_all(edges_of(graph, id));
        if op.is_exit() && !alive.is_never() {
            let test = node.inputs().first().and_then(|input| self.test_of(graph.frame(input.node)));
            let test = test.filter(|&test| alive == self.when_tested(test, false));
            return test.map_or(Condition::ALWAYS.with(unknown), |test| self.when(Wait::Node(test)));
        }
        if op == Op::ControlTrigger { Condition::ALWAYS.with(unknown) } else { alive }
    }

    /// The frame of a loop that is taken to be regular, if the node shows that it is not.
    fn loop_broken_by(&self, graph: &Editor, id: NodeId) -> Option<FrameId> {
        let (node, op, frame) = (&graph[id], graph[id].op(), graph.frame(id));
        let (test, alive) = (self.test_of(frame)?, &self.nodes[id.index()]);
        let feeds_variables =
            || node.control_users().len() == 0 && node.successors().all(|it| graph.ends_of(it).is_some());
        let fits = match () {
            _ if op == Op::LoopCond => id == test,
            _ if op.is_next_iteration() => *alive == self.when_tested(test, true) && feeds_variables(),
            _ if op.is_enter() && !node.is_constant_enter() => feeds_variables(),
            _ if graph.ends_of(id).is_some() => *alive == self.nodes[test.index()],
            _ => true,
        };
        (!fits || node.is_fed() || op.is_control_flow() && !node.fits_signature()).then_some(frame)
    }

    fn spread_effects(&mut self, graph: &Editor, mut pending: Vec<NodeId>) {
        self.behind = vec![Effect::Pure; graph.id_bound()];
        for &id in &pending {
            self.behind[id.index()] = self.effect_at(graph, id);
        }
        pending.reverse();
        while let Some(id) = pending.pop() {
            for user in graph[id].successors() {
                if self.behind[user.index()] < self.behind[id.index()] {
                    self.behind[user.index()] = self.behind[id.index()];
                    pending.push(user);
                }
            }
        }
    }

    /// The node's own effect, if it ever runs and anything could be ordered against it.
    pub fn effect_at(&self, graph: &Editor, id: NodeId) -> Effect {
        match graph.effect(id) {
            _ if self.is_dead(id) || graph.is_inert(id) => Effect::Pure,
            effect if graph[id].op().is_control_flow() => effect.min(Effect::Reads),
            effect => effect,
        }
    }
}

/// Each input of a node, as it is written.
pub fn edges_of<'g>(graph: &'g Editor, id: NodeId) -> impl Iterator<Item = Wait> + 'g {
    graph[id].inputs().iter().map(|&input| Wait::Value(input)).chain(graph[id].controls().map(Wait::Node))
}

/// When one output of a `Switch` is alive, given when the `Switch` is.
fn when_taken(graph: &Editor, output: Value, alive: Condition) -> Condition {
    let (mut predicate, mut truth) = (graph[output.node].inputs()[1], output.port() == 1);
    if graph[predicate.node].op() == Op::LoopCond {
        return alive.with(Term::Is(predicate, truth));
    } else if graph.is_volatile(predicate) {
        // Each reader may find another value in it.
        return alive.with(Term::Is(output.node.into(), truth));
    } else if let Ok(known) = graph.truth(predicate) {
        return if known == truth { alive } else { Condition::NEVER };
    }
    for _ in 0..MAX_COPIES {
        let node = &graph[predicate.node];
        let is_copy = matches!(node.op(), Op::Identity | Op::Switch | Op::LogicalNot)
            || node.op() == Op::Enter && node.is_constant_enter();
        if !is_copy || !graph.is_plain(predicate.node) {
            break;
        }
        (predicate, truth) = (node.inputs()[0], truth != (node.op() == Op::LogicalNot));
    }
    alive.with(Term::Is(predicate, truth))
}
