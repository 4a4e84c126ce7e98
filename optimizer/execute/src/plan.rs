//! A graph as a list of steps that read and fill numbered slots. An empty slot is a dead edge.

use std::{borrow::Cow, sync::OnceLock};

use grapline_ir::{AttrValue, FrameId, Frames, Graph, Node, NodeId, Operation, Tensor, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{
    NodeRef,
    error::Result,
    schedule::{Event, Needed, Request},
};

pub(crate) struct Plan<'p> {
    pub steps: Vec<Step<'p>>,
    pub slot_count: usize,
    pub feeds: Vec<usize>,
    /// Each with the node that produces it.
    pub results: Vec<(Read, &'p Node)>,
}

#[allow(clippy::large_enum_variant, reason = "nearly every step is a node")]
pub(crate) enum Step<'p> {
    Node(NodeStep<'p>),
    LoopEnd(Loop<'p>),
}

pub(crate) struct NodeStep<'p> {
    pub at: NodeRef,
    pub node: &'p Node,
    /// With the attrs that a call binds.
    pub operation: Cow<'p, Operation>,
    pub inputs: SmallVec<[Read; 2]>,
    pub controls: Vec<Read>,
    /// The port and the slot of each output that is read.
    pub outputs: SmallVec<[(usize, usize); 1]>,
    /// The slot that its control dependents read.
    pub done: Option<usize>,
    /// A constant, once it is decoded.
    pub constant: OnceLock<Tensor>,
}

#[derive(Clone, Copy)]
pub(crate) struct Read {
    pub slot: usize,
    /// The last reader empties the slot, which frees the tensor.
    pub is_last: bool,
}

#[derive(Default)]
pub(crate) struct Loop<'p> {
    frame: FrameId,
    pub first_step: usize,
    /// The slots that `NextIteration` nodes fill. The loop continues while any is live.
    pub back_edges: Vec<(usize, &'p Node)>,
    /// The slots that constant `Enter` nodes fill, which stay filled until the loop ends.
    pub invariant: Vec<usize>,
}

impl<'p> Plan<'p> {
    /// `function` is the position of the function whose body `graph` is.
    pub fn new(
        graph: &'p Graph,
        function: Option<usize>,
        request: &Request,
        bindings: &[(String, AttrValue)],
    ) -> Result<Self> {
        let (needed, frames) = (Needed::of(graph, request), Frames::of(graph));
        let mut slots = Slots::new(graph, request.feeds);
        let (mut steps, mut loop_starts) = (Vec::new(), Vec::new());
        for event in needed.order(request, &frames)? {
            match event {
                Event::LoopStart => loop_starts.push(steps.len()),
                Event::LoopEnd(frame) => {
                    let first_step = loop_starts.pop().expect("a loop starts before it ends");
                    steps.push(Step::LoopEnd(Loop { frame, first_step, ..Loop::default() }));
                }
                Event::Node(id) => steps.push(Step::Node(NodeStep {
                    at: NodeRef { function, node: id },
                    node: &graph[id],
                    operation: graph[id].bound(bindings).map_or(Cow::Borrowed(graph[id].operation()), Cow::Owned),
                    inputs: graph[id].inputs().iter().map(|&value| slots.value(value)).collect(),
                    controls: needed.controls(id).map(|source| slots.done(source)).collect(),
                    outputs: SmallVec::new(),
                    done: None,
                    constant: OnceLock::new(),
                })),
            }
        }
        let feeds = request.feeds.iter().map(|&value| slots.value(value).slot).collect();
        let results = request.fetches.iter().map(|&value| (slots.value(value), &graph[value.node])).collect();
        for step in &mut steps {
            if let Step::Node(step) = step {
                (step.outputs, step.done) = std::mem::take(&mut slots.of_nodes[step.at.node.index()]);
            }
        }
        let mut plan = Self { steps, slot_count: slots.count, feeds, results };
        let outlives_readers = plan.link_loops(&frames);
        plan.mark_last_reads(outlives_readers);
        Ok(plan)
    }

    /// Records each loop's slots, and returns which slots are loop-invariant.
    fn link_loops(&mut self, frames: &Frames) -> Vec<bool> {
        let mut is_invariant = vec![false; self.slot_count];
        let mut loops = FxHashMap::<FrameId, Loop>::default();
        for step in &mut self.steps {
            match step {
                Step::Node(step) => {
                    let filled = step.outputs.iter().map(|&(_, slot)| slot).chain(step.done);
                    let (op, frame) = (step.operation.op(), frames.of_outputs(step.at.node));
                    if op.is_next_iteration() {
                        loops.entry(frame).or_default().back_edges.extend(filled.map(|slot| (slot, step.node)));
                    } else if step.operation.is_constant_enter() {
                        loops.entry(frame).or_default().invariant.extend(filled);
                    }
                }
                Step::LoopEnd(end) => {
                    Loop { back_edges: end.back_edges, invariant: end.invariant, .. } =
                        loops.remove(&end.frame).unwrap_or_default();
                    end.invariant.iter().for_each(|&slot| is_invariant[slot] = true);
                }
            }
        }
        is_invariant
    }

    fn mark_last_reads(&mut self, mut is_read_later: Vec<bool>) {
        let mut mark = |read: &mut Read| read.is_last = !std::mem::replace(&mut is_read_later[read.slot], true);
        self.results.iter_mut().rev().for_each(|(read, _)| mark(read));
        for step in self.steps.iter_mut().rev() {
            if let Step::Node(step) = step {
                step.controls.iter_mut().chain(step.inputs.iter_mut().rev()).for_each(&mut mark);
            }
        }
    }
}

/// A node's `outputs` and `done`.
type Filled = (SmallVec<[(usize, usize); 1]>, Option<usize>);

/// Assigns a slot to each edge that is read.
struct Slots {
    count: usize,
    of_values: FxHashMap<Value, usize>,
    of_nodes: Vec<Filled>,
}

impl Slots {
    fn new(graph: &Graph, feeds: &[Value]) -> Self {
        let of_values = feeds.iter().copied().zip(0..).collect();
        Self { count: feeds.len(), of_values, of_nodes: vec![Filled::default(); graph.id_bound()] }
    }

    fn value(&mut self, value: Value) -> Read {
        let slot = *self.of_values.entry(value).or_insert_with(|| {
            self.of_nodes[value.node.index()].0.push((value.port(), self.count));
            self.count += 1;
            self.count - 1
        });
        Read { slot, is_last: false }
    }

    fn done(&mut self, id: NodeId) -> Read {
        let slot = *self.of_nodes[id.index()].1.get_or_insert_with(|| {
            self.count += 1;
            self.count - 1
        });
        Read { slot, is_last: false }
    }
}
