//! Finds the nodes that a run needs, and orders them so that the nodes of each TF1 loop are contiguous.

use std::{cmp::Reverse, collections::BinaryHeap};

use grapline_ir::{Body, Effect, FrameId, Frames, Graph, NodeId, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Result, raised, unsupported};

pub(crate) struct Request<'a> {
    pub feeds: &'a [Value],
    pub fetches: &'a [Value],
    pub targets: &'a [NodeId],
}

/// Calls `visit` with the feeds, fetches and targets of a call to this body.
pub(crate) fn with_request_of<R>(body: &Body, visit: impl FnOnce(&Request) -> R) -> R {
    let graph = &body.graph;
    let feeds: Vec<_> = body.args.iter().map(|&arg| Value::from(arg)).collect();
    let fetches: Vec<_> = body.results.iter().flat_map(|&result| graph[result].inputs()).copied().collect();
    let has_side_effects =
        |id: &NodeId| Body::runs_for_side_effects(&graph[*id]) && !graph[*id].op().is_arg_or_retval();
    let named = body.control_results.iter().map(|(_, id)| *id);
    let control_inputs = body.results.iter().flat_map(|&result| graph[result].controls());
    let targets: Vec<_> =
        graph.nodes().map(|(id, _)| id).filter(has_side_effects).chain(named).chain(control_inputs).collect();
    visit(&Request { feeds: &feeds, fetches: &fetches, targets: &targets })
}

/// The part of a graph that a request needs.
pub(crate) struct Needed<'g> {
    graph: &'g Graph,
    fed: FxHashSet<Value>,
    is_needed: Vec<bool>,
}

pub(crate) enum Event {
    Node(NodeId),
    LoopStart,
    LoopEnd(FrameId),
}

impl<'g> Needed<'g> {
    pub fn of(graph: &'g Graph, request: &Request) -> Self {
        let fed = request.feeds.iter().copied().collect();
        let mut needed = Self { graph, fed, is_needed: vec![false; graph.id_bound()] };
        let fetched = request.fetches.iter().filter(|value| !needed.fed.contains(value)).map(|value| value.node);
        let targets = request.targets.iter().copied().filter(|&id| !needed.is_replaced(id));
        let mut pending: Vec<_> = fetched.chain(targets).collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut needed.is_needed[id.index()], true) {
                pending.extend(needed.sources(id));
            }
        }
        needed
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.graph.nodes().map(|(id, _)| id).filter(|id| self.is_needed[id.index()])
    }

    /// True of a fed placeholder or argument. Any other node runs for its control dependents, even if it is fed.
    fn is_replaced(&self, id: NodeId) -> bool {
        matches!(self.graph[id].op(), Op::Placeholder | Op::PlaceholderV2 | Op::_Arg) && self.fed.contains(&id.into())
    }

    pub fn controls(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.graph[id].controls().filter(|&source| !self.is_replaced(source))
    }

    fn sources(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let computed = self.graph[id].inputs().iter().filter(|value| !self.fed.contains(value));
        computed.map(|value| value.node).chain(self.controls(id))
    }

    /// Writes are scheduled as late as possible. A read that races with one then sees the old value, as it usually does
    /// in TensorFlow, however the graph was rewritten.
    pub fn order(&self, request: &Request, frames: &Frames) -> Result<Vec<Event>> {
        let graph = self.graph;
        if let Some(fetch) = request.fetches.iter().find(|fetch| frames.of_outputs(fetch.node) != FrameId::ROOT) {
            return Err(raised("it is inside a loop, so it cannot be fetched").at(&graph[fetch.node]));
        }
        let mut states = vec![NodeState::default(); graph.id_bound()];
        let mut enters_left = FxHashMap::<FrameId, usize>::default();
        for id in self.nodes() {
            states[id.index()].frame = self.frame_of(id, frames)?;
            for source in self.sources(id).filter(|&source| !graph.is_back_edge(source, id)) {
                states[id.index()].sources_left += 1;
                states[source.index()].readers.push(id);
            }
            if graph[id].op().is_enter() {
                *enters_left.entry(frames.of_outputs(id)).or_default() += 1;
            }
        }
        for (position, id) in graph.topological_order().into_iter().enumerate() {
            states[id.index()].rank =
                (graph[id].op().is_next_iteration(), graph[id].effect() == Effect::Writes, position);
        }
        let mut ready = FxHashMap::<FrameId, BinaryHeap<_>>::default();
        for id in self.nodes().filter(|id| states[id.index()].sources_left == 0) {
            ready.entry(states[id.index()].frame).or_default().push(Reverse((states[id.index()].rank, id)));
        }
        let (mut events, mut open) = (Vec::new(), vec![FrameId::ROOT]);
        while let Some(&frame) = open.last() {
            let Some(Reverse((_, id))) = ready.get_mut(&frame).and_then(BinaryHeap::pop) else {
                open.pop();
                events.extend(open.last().map(|_| Event::LoopEnd(frame)));
                continue;
            };
            events.push(Event::Node(id));
            states[id.index()].is_scheduled = true;
            for reader in std::mem::take(&mut states[id.index()].readers) {
                let state = &mut states[reader.index()];
                state.sources_left -= 1;
                if state.sources_left == 0 {
                    ready.entry(state.frame).or_default().push(Reverse((state.rank, reader)));
                }
            }
            if let Some(left) = enters_left.get_mut(&frames.of_outputs(id)).filter(|_| graph[id].op().is_enter()) {
                *left -= 1;
                if *left == 0 {
                    open.push(frames.of_outputs(id));
                    events.push(Event::LoopStart);
                }
            }
        }
        match self.nodes().find(|id| !states[id.index()].is_scheduled) {
            Some(id) => Err(unsupported("an input of its loop depends on that loop's own output").at(&graph[id])),
            None => Ok(events),
        }
    }

    /// The frame in which a node runs, which is that of all its inputs.
    fn frame_of(&self, id: NodeId, frames: &Frames) -> Result<FrameId> {
        let node = &self.graph[id];
        let fed = node.inputs().iter().filter(|value| self.fed.contains(value)).map(|_| FrameId::ROOT);
        let mut of_inputs = self.sources(id).map(|source| frames.of_outputs(source)).chain(fed);
        let frame = of_inputs.next().unwrap_or(FrameId::ROOT);
        let is_loop_part = node.op().is_exit() || node.op().is_next_iteration();
        let error = if of_inputs.any(|other| other != frame) {
            raised("its inputs are in different loops")
        } else if is_loop_part && frame == FrameId::ROOT {
            raised("it is outside any loop")
        } else if !node.op().is_merge() && self.sources(id).any(|it| self.graph[it].op().is_next_iteration()) {
            unsupported("it follows a NextIteration, and is not a Merge")
        } else {
            return Ok(frame);
        };
        Err(error.at(node))
    }
}

#[derive(Clone, Default)]
struct NodeState {
    frame: FrameId,
    /// The ready node with the lowest rank runs first. A `NextIteration` must not run before its `Merge`.
    rank: (bool, bool, usize),
    sources_left: usize,
    readers: Vec<NodeId>,
    is_scheduled: bool,
}
