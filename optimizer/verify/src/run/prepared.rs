//! An entry point with its startup steps, ready for an engine.

use grapline_ir::{FrameId, Frames, NodeId, Op, Program, Tensor, Value};
use grapline_model::Model;
use rustc_hash::FxHashSet;

use super::{
    RunOptions,
    engine::{Engine, RunFailure, Session},
    entry::{Entry, tensor_named},
    numbers::{has_elements, has_number},
    startup::{Loading, Restored, Startup, Step, startup},
};

/// A tensor for each input of an entry, or `None` where the graph computes it.
pub(crate) type Feeds = Vec<Option<Tensor>>;

pub(crate) struct Prepared<'m> {
    pub entry: Entry<'m>,
    /// A copy with the same ids, which may be edited before it is opened.
    pub program: Program,
    pub startup: Startup,
    /// The initializers that the user named.
    pub initializers: Vec<NodeId>,
}

impl<'m> Prepared<'m> {
    /// `original` is the model itself, or the one that it was made from. Initializers that the model lacks are skipped.
    pub fn new(entry: Entry<'m>, original: &Model, options: &RunOptions, restored: &Restored) -> Result<Self, String> {
        let mut program = entry.model.program().clone();
        let found = options.initializers.iter().filter_map(|name| tensor_named(entry.graph(), name));
        let initializers = Vec::from_iter(found.map(|value| value.node));
        let how =
            Loading { checkpoint: options.checkpoint.as_deref(), initializers: &initializers, original, restored };
        let startup = startup(entry.model, &mut program, &entry.roots(), &how)?;
        Ok(Self { entry, program, startup, initializers })
    }

    pub fn open<'a>(&'a self, engine: &'a Engine) -> Result<Box<dyn Session + 'a>, RunFailure> {
        engine.open(&self.program, &self.startup)
    }

    pub fn step(&self, feeds: &Feeds) -> Step {
        self.step_of(&self.entry, feeds)
    }

    /// `entry` is a part of ours.
    pub fn step_of(&self, entry: &Entry, feeds: &Feeds) -> Step {
        let given =
            entry.inputs.iter().zip(feeds).filter_map(|(endpoint, tensor)| Some((endpoint.value, tensor.clone()?)));
        let mut feeds: Vec<_> = given.chain(entry.constants.iter().chain(&self.startup.assets).cloned()).collect();
        // Two keys of a signature may name one tensor.
        feeds.sort_by_key(|(value, _)| *value);
        feeds.dedup_by_key(|(value, _)| *value);
        Step { feeds, targets: entry.targets.iter().map(|endpoint| endpoint.value.node).collect() }
    }

    pub fn fetches(&self) -> Vec<Value> {
        self.entry.outputs.iter().map(|endpoint| endpoint.value).collect()
    }

    /// A note that names the guessed initializers.
    pub fn note(&self) -> Option<String> {
        let names: Vec<_> = self.startup.guessed.iter().map(|&id| self.program.graph[id].name()).collect();
        (!names.is_empty()).then(|| format!("{names:?} ran first, to initialize the model; --init names other ops"))
    }

    /// In topological order, the tensors that depend on the inputs and that every call computes exactly once.
    pub fn inner_tensors(&self) -> Vec<Value> {
        let graph = self.entry.graph();
        let inputs = self.entry.input_values();
        let (is_needed, frames) = (self.entry.needed(&inputs), Frames::of(graph));
        // For each node, whether it depends on an input, and its depth in TF1 branches.
        let mut facts = vec![(false, 0u32); graph.id_bound()];
        inputs.iter().for_each(|input| facts[input.node.index()].0 = true);
        let (inputs, mut tensors) = (FxHashSet::from_iter(inputs), Vec::new());
        let operands = graph.nodes().flat_map(|(_, node)| node.inputs().iter().copied());
        let read = FxHashSet::from_iter(operands.chain(self.fetches()));
        for id in graph.topological_order().into_iter().filter(|id| is_needed[id.index()]) {
            let node = &graph[id];
            let varies = node.inputs().iter().any(|input| facts[input.node.index()].0);
            let depth = node.predecessors().map(|source| facts[source.index()].1).max().unwrap_or(0);
            let is_loop_head = || node.predecessors().any(|source| graph.is_back_edge(source, id));
            let depth = match node.op() {
                op if op.is_switch() => depth + 1,
                op if op.is_exit() || op.is_merge() && node.inputs().len() > 1 && !is_loop_head() => {
                    depth.saturating_sub(1)
                }
                _ => depth,
            };
            // A loop's back edges have not been visited yet, so its exits are assumed to depend on an input.
            facts[id.index()] = (facts[id.index()].0 || varies || node.op().is_exit(), depth);
            if facts[id.index()].0 && depth == 0 && frames.of_outputs(id) == FrameId::ROOT {
                let is_plain = |value: &Value| {
                    let has_values = graph.dtype_of(*value).is_some_and(has_elements);
                    has_values && read.contains(value) && !node.may_output_ref(value.port()) && !inputs.contains(value)
                };
                // A TensorArray's handle and flow are not data.
                let is_flow = node.op().is_tensor_array() && node.op() != Op::TensorArrayGatherV3;
                let ports = if is_flow { 0 } else { node.output_count().unwrap_or(0) };
                tensors.extend((0..ports).map(|port| id.output(port)).filter(is_plain));
            }
        }
        tensors
    }

    /// The first node that makes a NaN.
    pub fn source_of_nans(&self, engine: &Engine, feeds: &Feeds) -> Option<NodeId> {
        let watched = self.inner_tensors();
        let computed = self.open(engine).ok()?.run(&self.step(feeds), &self.fetches(), &watched).ok()?;
        let seen = watched.into_iter().zip(computed.watched).filter_map(|(value, tensor)| Some((value, tensor?)));
        let mut all = seen.chain(self.fetches().into_iter().zip(computed.outputs));
        all.find(|(_, tensor)| has_number(tensor, f64::is_nan)).map(|(value, _)| value.node)
    }
}
