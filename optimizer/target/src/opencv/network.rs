//! A graph as the importer sees it: without `Identity` nodes, and with one node for each subgraph.

use grapline_ir::{Constant, Graph, NodeId, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::subgraphs::{self, Subgraph};

pub(super) struct Network<'a> {
    pub graph: &'a Graph,
    /// The nodes that become layers or weights, each after its inputs.
    pub order: Vec<NodeId>,
    /// Each output of the model, with the tensor that stands for it.
    pub outputs: Vec<(NodeId, Value)>,
    subgraphs: FxHashMap<NodeId, Subgraph>,
    readers: Vec<Vec<NodeId>>,
    is_output: Vec<bool>,
    has_mixed_readers: Vec<bool>,
}

impl<'a> Network<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let is_end = |id: NodeId| match graph[id].op() {
            Op::NoOp | Op::Const | Op::Placeholder => false,
            _ => graph[id].is_unused() || graph[id].is_preserved() && !graph[id].is_fed(),
        };
        let ends = graph.nodes().map(|(id, _)| id).filter(|&id| is_end(id));
        let mut network = Self {
            graph,
            order: Vec::new(),
            outputs: ends.map(|id| (id, source(graph, id.into()))).collect(),
            subgraphs: FxHashMap::default(),
            readers: vec![Vec::new(); graph.id_bound()],
            is_output: vec![false; graph.id_bound()],
            has_mixed_readers: Vec::new(),
        };
        network.outputs.iter().for_each(|(_, value)| network.is_output[value.node.index()] = true);
        for id in graph.topological_order().into_iter().rev() {
            if network.is_output[id.index()] || !network.readers(id).is_empty() {
                network.subgraphs.extend(subgraphs::ending_at(graph, id).map(|subgraph| (id, subgraph)));
                network.inputs(id).into_iter().for_each(|input| network.readers[input.node.index()].push(id));
                network.order.push(id);
            }
        }
        network.order.reverse();
        let are_mixed = |readers: &Vec<NodeId>| readers.iter().any(|&it| network.op(it) != network.op(readers[0]));
        network.has_mixed_readers = network.readers.iter().map(are_mixed).collect();
        network
    }

    pub fn subgraph(&self, id: NodeId) -> Option<&Subgraph> {
        self.subgraphs.get(&id)
    }

    /// The last nodes of subgraphs, and the others if nothing else needs them.
    pub fn in_subgraphs(&self) -> FxHashSet<NodeId> {
        let members = self.subgraphs.values().flat_map(|subgraph| &subgraph.members);
        let gone = members.filter(|&&id| self.readers(id).is_empty() && !self.is_output[id.index()]);
        gone.chain(self.subgraphs.keys()).copied().collect()
    }

    pub fn inputs(&self, id: NodeId) -> Vec<Value> {
        match self.subgraph(id) {
            Some(subgraph) => subgraph.input.iter().chain(&subgraph.parameters).copied().collect(),
            None => self.graph[id].inputs().iter().map(|&input| source(self.graph, input)).collect(),
        }
    }

    pub fn computed_inputs(&self, id: NodeId) -> impl Iterator<Item = Value> {
        self.inputs(id).into_iter().filter(|&input| !self.is_constant(input))
    }

    /// Once for each edge.
    pub fn readers(&self, id: NodeId) -> &[NodeId] {
        &self.readers[id.index()]
    }

    pub fn has_one_reader(&self, id: NodeId) -> bool {
        self.readers(id).len() == 1 && !self.is_output[id.index()]
    }

    /// Whether nodes of different ops read it.
    pub fn has_mixed_readers(&self, id: NodeId) -> bool {
        self.has_mixed_readers[id.index()]
    }

    /// The op by which the importer knows the node; `None` for a subgraph.
    pub fn op(&self, id: NodeId) -> Option<Op> {
        let op = self.graph[id].op();
        self.subgraph(id).is_none().then_some(if op == Op::AddV2 { Op::Add } else { op })
    }

    pub fn is_constant(&self, value: Value) -> bool {
        self.constant(value).is_some()
    }

    /// For a `Dequantize`, the constant before it, which has its shape.
    pub fn constant(&self, value: Value) -> Option<&'a Constant> {
        let node = &self.graph[value.node];
        match (node.op(), node.inputs()) {
            (Op::Dequantize, &[stored, ..]) => self.graph[source(self.graph, stored).node].constant(),
            _ => node.constant(),
        }
    }
}

/// The tensor behind the nodes that the importer drops.
pub(super) fn source(graph: &Graph, mut value: Value) -> Value {
    const MAX_STEPS: usize = 64;
    for _ in 0..MAX_STEPS {
        match (graph[value.node].op(), graph[value.node].inputs()) {
            (Op::Identity | Op::PlaceholderWithDefault, &[input]) => value = input,
            _ => break,
        }
    }
    value
}
