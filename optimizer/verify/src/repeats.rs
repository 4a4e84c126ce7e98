//! Recognizes an entry point that computes exactly what an earlier one does, so that it need not be run.
//!
//! A SavedModel usually offers one computation as several signatures and functions, which differ only in their
//! wrappers once calls are inlined.

use std::hash::{DefaultHasher, Hash, Hasher};

use grapline_ir::{Constant, Effect, Graph, Node, NodeId, Op, Operation, Tensor, Value};
use rustc_hash::FxHashMap;

use crate::{
    OutputError, RunOptions, Verification,
    random_ops::is_random,
    run::{Engine, Entry, Feeds, Prepared, Step, state::writes_state},
};

/// The entry points of one meta graph that have passed.
#[derive(Default)]
pub(super) struct Repeats(FxHashMap<[u64; 2], Vec<Passed>>);

struct Passed {
    computations: [Computation; 2],
    errors: Vec<OutputError>,
    feeds: Vec<Feeds>,
}

/// What an entry computes from its inputs, without the names of its nodes and the ops that only forward a tensor.
#[derive(Default, PartialEq)]
pub(super) struct Computation {
    /// Each op, with the numbers and ports of the steps that it reads.
    steps: Vec<(Source, Vec<(usize, usize)>)>,
    results: Vec<(usize, usize)>,
}

#[derive(PartialEq)]
enum Source {
    Input(usize, Option<Vec<i64>>),
    Constant(Constant),
    Variable(Tensor),
    /// A table, an asset's path or the like, which is the same only as the same node.
    Named(String),
    Op(Attrs),
}

/// An op and its attrs, but not those that are only annotations.
struct Attrs(Operation);

impl PartialEq for Attrs {
    fn eq(&self, other: &Self) -> bool {
        self.0.computes_the_same_as(&other.0)
    }
}

impl Repeats {
    /// The results of the earlier entry point, under the names of `entry`.
    pub fn find(&self, computations: &[Computation; 2], entry: &Entry) -> Option<(Verification, Vec<Feeds>)> {
        let earlier = self.0.get(&key(computations))?.iter().find(|it| it.computations == *computations)?;
        let outputs = earlier.errors.iter().zip(&entry.outputs).map(|(error, output)| OutputError {
            name: output.name.clone(),
            signature: entry.signature.map(str::to_owned),
            ..error.clone()
        });
        Some((Verification { outputs: outputs.collect(), ..Verification::default() }, earlier.feeds.clone()))
    }

    pub fn add(&mut self, computations: [Computation; 2], errors: &[OutputError], feeds: &[Feeds]) {
        self.0.entry(key(&computations)).or_default().push(Passed {
            computations,
            errors: errors.into(),
            feeds: feeds.into(),
        });
    }
}

fn key(computations: &[Computation; 2]) -> [u64; 2] {
    computations.each_ref().map(|computation| {
        let mut hasher = DefaultHasher::new();
        for (source, inputs) in &computation.steps {
            (if let Source::Op(Attrs(operation)) = source { operation.op() } else { Op::NoOp }, inputs)
                .hash(&mut hasher);
        }
        hasher.finish()
    })
}

impl Computation {
    /// `None` if the order of its ops matters, since that is not recorded. The entry's calls should be inlined.
    pub fn of(entry: &Entry, original: &Entry, engine: &Engine, options: &RunOptions) -> Option<Self> {
        let (graph, is_needed) = (entry.graph(), entry.needed(&entry.input_values()));
        let needed = || graph.nodes().filter(|(id, _)| is_needed[id.index()]);
        if entry.signature.is_none()
            || entry.inputs.iter().any(|input| graph[input.value.node].op() != Op::Placeholder)
            || needed().any(|(_, node)| node.op().is_control_flow() || is_random(node))
            || writes_state(entry.model.program(), entry.roots())
        {
            return None;
        }
        let handles = Vec::from_iter(needed().filter(|(_, node)| node.op() == Op::VarHandleOp).map(|(id, _)| id));
        let variables =
            FxHashMap::from_iter(handles.iter().copied().zip(values_of(&handles, entry, original, engine, options)?));
        let inputs = entry.inputs.iter().map(|input| input.value.node).zip(0..).collect();
        let mut walk = Walk { graph, inputs, variables, numbers: FxHashMap::default(), computation: Self::default() };
        // An op with an effect, such as a check, runs even if no output reads it.
        let has_effect = |(_, node): &(NodeId, &Node)| node.effect() > Effect::Reads || node.names_functions();
        let roots =
            entry.outputs.iter().map(|output| output.value).chain(needed().filter(has_effect).map(|(id, _)| id.into()));
        walk.computation.results = roots.map(|value| walk.visit(value)).collect::<Option<_>>()?;
        Some(walk.computation)
    }
}

fn values_of(
    handles: &[NodeId],
    entry: &Entry,
    original: &Entry,
    engine: &Engine,
    options: &RunOptions,
) -> Option<Vec<Tensor>> {
    if handles.is_empty() {
        return Some(Vec::new());
    }
    let mut prepared = Prepared::new(entry.clone(), original.model, options, &engine.restored).ok()?;
    let graph = &mut prepared.program.graph;
    let read = |&handle: &NodeId| {
        let read = Operation::new(Op::ReadVariableOp).with("dtype", graph[handle].dtype("dtype")?);
        Some(Value::from(graph.add(&format!("{}/value", graph[handle].name()), read, &[handle.into()])))
    };
    let reads = handles.iter().map(read).collect::<Option<Vec<_>>>()?;
    let mut session = engine.built_in.open(&prepared.program, &prepared.startup).ok()?;
    Some(session.run(&Step::default(), &reads, &[]).ok()?.outputs)
}

/// Numbers the steps depth first, so that their order in the graph does not matter.
struct Walk<'a> {
    graph: &'a Graph,
    inputs: FxHashMap<NodeId, usize>,
    variables: FxHashMap<NodeId, Tensor>,
    /// `None` while a node's inputs are being visited.
    numbers: FxHashMap<NodeId, Option<usize>>,
    computation: Computation,
}

impl Walk<'_> {
    /// `None` for a cycle or a missing input.
    fn visit(&mut self, root: Value) -> Option<(usize, usize)> {
        let root = self.behind_identities(root)?;
        let mut pending = vec![(root.node, false)];
        while let Some((id, has_inputs)) = pending.pop() {
            let inputs = self.graph[id].inputs().iter().map(|&input| self.behind_identities(input));
            let inputs = inputs.collect::<Option<Vec<_>>>()?;
            if has_inputs {
                let inputs = inputs.iter().map(|input| Some(((*self.numbers.get(&input.node)?)?, input.port())));
                let step = (self.source(id), inputs.collect::<Option<_>>()?);
                self.numbers.insert(id, Some(self.computation.steps.len()));
                self.computation.steps.push(step);
            } else if let std::collections::hash_map::Entry::Vacant(number) = self.numbers.entry(id) {
                number.insert(None);
                pending.push((id, true));
                pending.extend(inputs.iter().rev().map(|input| (input.node, false)));
            }
        }
        Some((self.numbers[&root.node]?, root.port()))
    }

    fn behind_identities(&self, mut value: Value) -> Option<Value> {
        const MAX_CHAIN: usize = 256;
        for _ in 0..MAX_CHAIN {
            if !matches!(self.graph[value.node].op(), Op::Identity | Op::IdentityN) {
                return Some(value);
            }
            value = *self.graph[value.node].inputs().get(value.port())?;
        }
        None
    }

    fn source(&self, id: NodeId) -> Source {
        let node = &self.graph[id];
        match (self.inputs.get(&id), self.variables.get(&id), node.constant()) {
            (Some(&place), ..) => {
                Source::Input(place, node.declared_shape(self.graph.producer_version()).map(<[i64]>::to_vec))
            }
            (_, Some(value), _) => Source::Variable(value.clone()),
            (.., Some(constant)) => Source::Constant(constant.clone()),
            _ if node.inputs().is_empty() || node.op().is_table() => Source::Named(node.name().to_owned()),
            _ => Source::Op(Attrs(node.operation().clone())),
        }
    }
}
