//! A model of OpenCV 4's TensorFlow importer, which predicts the nodes that it imports incorrectly.
//!
//! The importer stores images as NCHW, guesses each tensor's layout from nearby `data_format` attrs, merges
//! neighbouring nodes, and fuses some subgraphs into one layer. So whether a node imports correctly depends on other
//! nodes. Each op has a function here that accepts only the forms known to be correct.

mod arithmetic;
mod cause;
mod fused;
mod layer;
mod layout;
mod merging;
mod network;
mod reshaping;
mod slicing;
mod spatial;
mod subgraphs;

use std::sync::LazyLock;

use grapline_ir::{DType, Graph, NodeId, Op, Value};
use grapline_shapes::Shapes;
use rustc_hash::{FxHashMap, FxHashSet};

use self::{
    layer::Layer,
    layout::{Blob, InputShapes, Layout},
    network::Network,
};
use crate::{Objection, Target, refusals::InputsOf};

pub use cause::Cause;
pub use subgraphs::is_in_fused_subgraph;

/// A node that OpenCV fails on or gets wrong, or is not known to import correctly.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ImportProblem {
    pub node: NodeId,
    pub cause: Cause,
}

/// Whether attrs and constants are checked as they are, or as `Model::finish` will write them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    AsWritten,
    Finished,
}

pub struct Reading {
    pub problems: Vec<ImportProblem>,
    /// The nodes that OpenCV fuses as part of a subgraph, whatever their ops are.
    pub in_subgraphs: FxHashSet<NodeId>,
}

impl Target {
    #[doc(hidden)]
    pub fn opencv() -> &'static Self {
        static BUILT_IN: LazyLock<Target> = LazyLock::new(|| Target::built_in("opencv").expect("it is built in"));
        &BUILT_IN
    }

    /// False if the graph has an op that OpenCV supports neither alone nor in a subgraph.
    #[doc(hidden)]
    pub fn may_import(&self, graph: &Graph) -> bool {
        let is_foreign = |op: Op| !(op == Op::NoOp || self.accepts(op.name()) || subgraphs::has_op(op));
        graph.nodes_of(is_foreign).next().is_none()
    }

    #[doc(hidden)]
    pub fn simulate_opencv_import(&self, graph: &Graph, shapes: &Shapes, encoding: Encoding) -> Reading {
        let mut importer = Importer::new(Network::of(graph), shapes, encoding);
        for id in importer.network.order.clone() {
            importer.import(self, id);
        }
        importer.check_ends();
        let Importer { mut problems, network, .. } = importer;
        problems.retain(|it| !self.own_ops.contains(graph[it.node].op_name()));
        Reading { problems, in_subgraphs: network.in_subgraphs() }
    }
}

/// The state of a simulated import. It continues after each problem as if that node had been lowered.
struct Importer<'a> {
    network: Network<'a>,
    shapes: &'a Shapes,
    encoding: Encoding,
    /// By node.
    blobs: Vec<Blob>,
    /// Whether the model itself has its channels first, so that images go in and out as they are.
    is_channels_first: bool,
    /// For [`Blob::inputs_read`].
    input_bits: FxHashMap<NodeId, u64>,
    input_shapes: InputShapes,
    /// Pairs of a node and a reader that the importer fuses into one layer.
    merges: FxHashSet<(NodeId, NodeId)>,
    problems: Vec<ImportProblem>,
}

impl<'a> Importer<'a> {
    fn new(network: Network<'a>, shapes: &'a Shapes, encoding: Encoding) -> Self {
        let mut importer = Self {
            blobs: vec![Blob::default(); network.graph.id_bound()],
            network,
            shapes,
            encoding,
            is_channels_first: false,
            input_bits: FxHashMap::default(),
            input_shapes: InputShapes::Unknown,
            merges: FxHashSet::default(),
            problems: Vec::new(),
        };
        importer.spread_layouts();
        importer
    }

    fn import(&mut self, target: &Target, id: NodeId) {
        if let Some(cause) = self.objection(target, id) {
            self.note(id, cause);
            self.blobs[id.index()] = self.usual_blob(id);
        } else if !self.network.is_constant(id.into()) {
            let mut layer = Layer { importer: self, id, node: &self.network.graph[id], blob: self.usual_blob(id) };
            let (verdict, blob) = (layer.read(), layer.blob);
            self.blobs[id.index()] = blob;
            self.normalize_order(id);
            verdict.err().into_iter().for_each(|cause| self.blame(id, cause));
            self.note_merges(id);
        }
        self.blobs[id.index()].inputs_read = self.inputs_read_by(id);
    }

    /// What is wrong with the node alone.
    fn objection(&self, target: &Target, id: NodeId) -> Option<Cause> {
        let (graph, node) = (self.network.graph, &self.network.graph[id]);
        if self.network.subgraph(id).is_some() {
            return None;
        }
        match target.objection(node, &InputsOf { graph, node, shapes: &|| self.shapes }) {
            // A profile can only approximate these two.
            None | Some(Objection::Limit("logits" | "squeeze_dims", _)) if node.matches_signature() => None,
            Some(Objection::Limit("is_training", _)) => Some(Cause::Untested),
            // OpenCV computes `x - c` for `c - x`, which does not matter if the result is squared.
            Some(Objection::Limit("x", _)) if node.op() == Op::Sub => Some(Cause::Untested),
            _ => Some(Cause::Refused),
        }
    }

    fn note(&mut self, node: NodeId, cause: Cause) {
        self.problems.push(ImportProblem { node, cause });
    }

    /// Records a problem at the node where lowering can fix it, which may be upstream of the node where it shows.
    fn blame(&mut self, id: NodeId, cause: Cause) {
        let inputs = Vec::from_iter(self.network.computed_inputs(id));
        if inputs.iter().any(|&input| self.shapes.of(input).rank().is_none()) && cause.needs_shapes() {
            return self.note(id, Cause::UnknownRank);
        }
        if cause.needs_shapes()
            && let Some(origin) = inputs.iter().find_map(|input| self.blobs[input.node.index()].reordered_by)
        {
            return self.note(origin, Cause::Reordered);
        }
        if cause != Cause::Layout {
            return self.note(id, cause);
        }
        let (known, is_channels_first) = (self.problems.len(), self.is_channels_first);
        for input in inputs {
            let is_image = self.sizes(input).len() == 4;
            let layout = &mut self.blobs[input.node.index()].layout;
            if is_image && *layout != Layout::ChannelsLast && !is_channels_first {
                *layout = Layout::ChannelsLast;
                self.note(id, Cause::UnmarkedImage(input));
            }
        }
        match self.problems.len() > known {
            true if self.sizes(id.into()).len() == 4 => self.blobs[id.index()].layout = Layout::ChannelsLast,
            true => {}
            false => self.note(id, Cause::Axes),
        }
    }

    fn check_ends(&mut self) {
        let graph = self.network.graph;
        for (end, value) in self.network.outputs.clone() {
            if self.network.is_constant(value) || graph[value.node].op() == Op::Placeholder {
                self.note(end, Cause::NoLayer);
            } else if value.port() > 0 || end == value.node && graph[end].op() == Op::Split {
                self.note(value.node, Cause::LaterOutput);
            } else if self.shapes.of(value).rank().is_none() {
                self.note(end, Cause::UnknownRank);
            } else if let Some(origin) = self.blobs[value.node.index()].reordered_by {
                // The importer restores the axis order of a reshaped image in an extra layer that nothing reads.
                let is_last = origin == value.node && graph[origin].op() == Op::Reshape;
                let is_reordered_back =
                    is_last && self.network.readers(origin).is_empty() && self.has_dangling_permute(origin);
                self.note(origin, if is_reordered_back { Cause::RenamedOutput } else { Cause::Reordered });
            }
        }
        for (id, node) in graph.nodes() {
            if node.is_fed() && node.op() != Op::Placeholder {
                self.note(id, Cause::InnerFeed);
            } else if node.op() == Op::NoOp && node.controls().len() == 0 {
                self.note(id, Cause::Refused);
            } else if node.controls().len() > 0 && !matches!(node.op(), Op::NoOp | Op::Identity | Op::Const) {
                self.note(id, Cause::ControlInput);
            }
        }
        self.check_input_shapes();
    }

    /// `None` for a size that is not known. A tensor of unknown rank is treated as an image.
    fn sizes(&self, value: Value) -> Vec<Option<i64>> {
        self.shapes.of(value).dims().map_or(vec![None; 4], |dims| dims.iter().map(|dim| dim.known()).collect())
    }

    fn check_dtype(&self, id: NodeId) -> Result<(), Cause> {
        match self.network.graph.dtype_of(id.into()) {
            Some(DType::F32) => Ok(()),
            _ => Err(Cause::NotFloat32),
        }
    }
}

fn require(condition: bool, otherwise: Cause) -> Result<(), Cause> {
    if condition { Ok(()) } else { Err(otherwise) }
}
