//! Which nodes a run needs, and one order for them in which each first-generation loop is an unbroken stretch.

use std::{cmp::Reverse, collections::BinaryHeap};

use grapline_ir::{Body, Effect, FrameId, Frames, Graph, NodeId, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Result, raised, unsupported};

pub(crate) struct Request<'a> {
    pub feeds: &'a [Value],
    pub fetches: &'a [Value],
    pub targets: &'a [NodeId],
}

/// Calls `visit` with what a call of the function asks of its body.
pub(crate) fn with_request_of<R>(body: &Body, visit: impl FnOnce(&Request) -> R) -> R {
    let graph = &body.graph;
    let feeds: Vec<_> = body.args.iter().map(|&arg| Value::from(arg)).collect();
    let fetches: Vec<_> = body.results.iter().flat_map(|&result| graph[result].inputs()).copied().collect();
    let is_unasked = |id: &NodeId| Body::runs_unasked(&graph[*id]) && !graph[*id].op().is_arg_or_retval();
    let named = body.control_results.iter().map(|(_, id)| *id);
    let awaited = body.results.iter().flat_map(|&result| graph[result].controls());
    let targets: Vec<_> = graph.nodes().map(|(id, _)| id).filter(is_unasked).chain(named).chain(awaited).collect();
    visit(&Request { feeds: &feeds, fetches: &fetches, targets: &targets })
}

/// The part of a graph that a request needs.
pub(crate) struct Needed<'g> {
    graph: &'g Graph,
    fed: FxHashSet<Value>,
    is_needed: Vec<bool>,
}

pub(crate) enum Turn {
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

    /// Waiting for any other node runs it, even if its outputs are fed.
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

    /// Writes come as late as they can. A read that races with one then sees the old value, as it mostly does in
    /// TensorFlow, however the graph around it was rewritten.
    pub fn order(&self, request: &Request, frames: &Frames) -> Result<Vec<Turn>> {
        let graph = self.graph;
        if let Some(fetch) = request.fetches.iter().find(|fetch| frames.of_outputs(fetch.node) != FrameId::ROOT) {
            return Err(raised("it is inside a loop, so it cannot be fetched").at(&graph[fetch.node]));
        }
        let mut waits = vec![Wait::default(); graph.id_bound()];
        let mut enters_left = FxHashMap::<FrameId, usize>::default();
        for id in self.nodes() {
            waits[id.index()].frame = self.frame_of(id, frames)?;
            for source in self.sources(id).filter(|&source| !graph.is_back_edge(source, id)) {
                waits[id.index()].sources_left += 1;
                waits[source.index()].readers.push(id);
            }
            if graph[id].op().is_enter() {
                *enters_left.entry(frames.of_outputs(id)).or_default() += 1;
            }
        }
        for (position, id) in graph.topological_order().into_iter().enumerate() {
            waits[id.index()].rank =
                (graph[id].op().is_next_iteration(), graph[id].effect() == Effect::Writes, position);
        }
        let mut ready = FxHashMap::<FrameId, BinaryHeap<_>>::default();
        for id in self.nodes().filter(|id| waits[id.index()].sources_left == 0) {
            ready.entry(waits[id.index()].frame).or_default().push(Reverse((waits[id.index()].rank, id)));
        }
        let (mut turns, mut open) = (Vec::new(), vec![FrameId::ROOT]);
        while let Some(&frame) = open.last() {
            let Some(Reverse((_, id))) = ready.get_mut(&frame).and_then(BinaryHeap::pop) else {
                open.pop();
                turns.extend(open.last().map(|_| Turn::LoopEnd(frame)));
                continue;
            };
            turns.push(Turn::Node(id));
            waits[id.index()].has_turn = true;
            for reader in std::mem::take(&mut waits[id.index()].readers) {
                let wait = &mut waits[reader.index()];
                wait.sources_left -= 1;
                if wait.sources_left == 0 {
                    ready.entry(wait.frame).or_default().push(Reverse((wait.rank, reader)));
                }
            }
            if let Some(left) = enters_left.get_mut(&frames.of_outputs(id)).filter(|_| graph[id].op().is_enter()) {
                *left -= 1;
                if *left == 0 {
                    open.push(frames.of_outputs(id));
                    turns.push(Turn::LoopStart);
                }
            }
        }
        match self.nodes().find(|id| !waits[id.index()].has_turn) {
            Some(id) => {
                Err(unsupported("its loop takes in a value that hangs on the loop's own result").at(&graph[id]))
            }
            None => Ok(turns),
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
            unsupported("it follows a NextIteration, and is no Merge")
        } else {
            return Ok(frame);
        };
        Err(error.at(node))
    }
}

#[derive(Clone, Default)]
struct Wait {
    frame: FrameId,
    /// Of the nodes that are ready, the least goes first. A `NextIteration` must not overtake its `Merge`.
    rank: (bool, bool, usize),
    sources_left: usize,
    readers: Vec<NodeId>,
    has_turn: bool,
}
