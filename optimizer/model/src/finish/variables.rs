//! Moves large constants into a checkpoint. TensorFlow reads a variable once, but copies a constant many times while it
//! loads and optimizes the graph.

use grapline_ir::{Constant, DType, FrameId, Frames, Graph, NodeId, Op, Operation, PartialShape, Value};
use grapline_rewrite::{CallGroup, FunctionPatch, Hoisted, MIN_WEIGHT_ELEMENTS, body_of};
use grapline_support::human::{self, counted};
use grapline_target::Target;
use rayon::prelude::*;

use super::{
    Finished,
    saver::{OPS, SaverBuilder, Weight},
};
use crate::{Model, checkpoint::Checksummed, files::own_checkpoint};

/// The nodes of a variable take as long to load as a constant of about this size.
const MIN_BYTES: usize = 64 << 10;
/// Below this, constants load about as fast, and oneDNN packs them only once.
const MIN_TOTAL_BYTES: usize = 2 << 20;
/// From this size on, constants add about a second to the start.
const WARN_FROM_BYTES: usize = 32 << 20;

/// Whether the model has no checkpoint of its own, and the target can restore one.
pub(super) fn can_save(model: &Model, target: Option<&Target>) -> bool {
    let has_own = !model.is_frozen() && own_checkpoint(model).is_some();
    let is_plain = |model: &Model| {
        model.meta.as_ref().is_some_and(|meta| meta.def.saver_def.is_none() && meta.def.object_graph_def.is_none())
    };
    !has_own && model.graphs().all(is_plain) && target.is_none_or(|it| OPS.iter().all(|op| it.accepts(op.name())))
}

pub(super) fn save(model: &mut Model, finished: &mut Finished) {
    let has_narrow =
        |graph: &Graph| graph.nodes_of(|op| op == Op::Cast).any(|(id, _)| narrow_source(graph, id).is_some());
    if large_bytes(model) < MIN_TOTAL_BYTES && !model.graphs().flat_map(|it| it.program.graphs()).any(has_narrow) {
        return;
    }
    let (mut checkpoint, mut count, mut bytes) = (Default::default(), 0, 0);
    model.for_each_graph(|model| {
        hoist_weights(model);
        let weights = weights_of(&model.program.graph);
        count += weights.len();
        bytes += weights.iter().map(|it| it.saved.tensor.byte_size() as u64).sum::<u64>();
        let mut meta = model.meta.take().unwrap_or_default();
        let mut saver = SaverBuilder::new(&mut model.program_mut().graph, &mut checkpoint);
        weights.into_iter().for_each(|weight| saver.add(weight));
        saver.finish(&mut meta);
        model.meta = Some(meta);
    });
    model.source.new_checkpoint = std::sync::Arc::new(checkpoint);
    if count > 0 {
        let (count, bytes) = (counted(count as u64, "large weight"), human::bytes(bytes));
        finished.notes.push(format!("variables/ holds {count} of {bytes}; --embed-weights keeps them in the graph"));
    }
}

/// A note if the constants will make TensorFlow start slowly.
pub(super) fn cost_of_constants(model: &Model) -> Option<String> {
    let bytes = human::bytes(Some(large_bytes(model)).filter(|&bytes| bytes >= WARN_FROM_BYTES)? as u64);
    Some(format!(
        "the graph holds {bytes} of constants, with which TensorFlow starts several times slower and takes several times \
         the memory; a frozen SavedModel folder without --embed-weights avoids that"
    ))
}

fn large_bytes(model: &Model) -> usize {
    let nodes =
        model.graphs().flat_map(|model| model.program.graphs()).flat_map(|it| it.nodes_of(|op| op == Op::Const));
    nodes.filter_map(|(_, node)| node.constant().filter(|it| is_large(it))).map(Constant::stored_size).sum()
}

fn is_large(value: &Constant) -> bool {
    is_dense(value) && value.stored_size() >= MIN_BYTES
}

/// Not a few values that stand for many, and of a dtype that every TensorFlow can save and has variables of.
fn is_dense(value: &Constant) -> bool {
    let dtype = value.dtype();
    let is_plain = dtype.is_float() && dtype.size() > Some(1)
        || matches!(dtype, DType::I8 | DType::QI8 | DType::U8 | DType::I32 | DType::I64);
    is_plain && value.stored_size() >= value.count()
}

/// The constant that this node widens to `float32`, as after `--store-weights`.
fn narrow_source(graph: &Graph, cast: NodeId) -> Option<NodeId> {
    let (node, source) = (&graph[cast], graph[cast].inputs().first()?.node);
    let value = graph[source].constant().filter(|it| is_dense(it) && it.count() >= MIN_WEIGHT_ELEMENTS)?;
    let widens =
        node.op() == Op::Cast && node.dtype("DstT")? == DType::F32 && matches!(value.dtype(), DType::I8 | DType::F16);
    (widens && is_private(graph, source) && node.controls().len() == 0).then_some(source)
}

fn is_private(graph: &Graph, id: NodeId) -> bool {
    graph[id].successors().count() == 1 && !graph[id].is_preserved()
}

/// The nodes that compute one weight.
struct Parts {
    stored: NodeId,
    cast: Option<NodeId>,
    /// The constant and the `Mul`.
    scaling: Option<[NodeId; 2]>,
}

impl Parts {
    fn of(graph: &Graph, stored: NodeId) -> Option<Self> {
        let value = graph[stored].constant()?;
        let cast =
            graph[stored].uses().first().map(|it| it.node).filter(|&it| narrow_source(graph, it) == Some(stored));
        let scaling = cast.filter(|&cast| value.dtype() == DType::I8 && is_private(graph, cast)).and_then(|cast| {
            let product = graph[cast].uses().first()?.node;
            let scale = graph[product].inputs().iter().find(|it| it.node != cast)?.node;
            let sizes = graph[scale].constant().filter(|_| !graph[scale].is_fed())?.shape();
            let fits = sizes.len() <= value.shape().len()
                && sizes.iter().rev().zip(value.shape().iter().rev()).all(|(size, own)| *size == 1 || size == own);
            let has_same_controls =
                graph[scale].controls().eq(graph[stored].controls()) && graph[product].controls().len() == 0;
            (graph[product].op() == Op::Mul && fits && has_same_controls).then_some([scale, product])
        });
        (cast.is_some() || is_large(value)).then_some(Self { stored, cast, scaling })
    }

    fn all(graph: &Graph) -> Vec<Self> {
        let mut all = Vec::from_iter(graph.nodes_of(|op| op == Op::Const).filter_map(|(id, _)| Self::of(graph, id)));
        let scales = rustc_hash::FxHashSet::from_iter(all.iter().filter_map(|it| Some(it.scaling?[0])));
        all.retain(|it| !scales.contains(&it.stored));
        all
    }

    /// In topological order.
    fn nodes(&self) -> impl Iterator<Item = NodeId> {
        [self.stored].into_iter().chain(self.cast).chain(self.scaling.into_iter().flatten())
    }

    fn result(&self) -> NodeId {
        self.nodes().last().unwrap_or(self.stored)
    }
}

/// A function cannot name a variable, so it gets its weights as arguments.
fn hoist_weights(model: &mut Model) {
    let mut editor = model.editor();
    let calls = editor.calls();
    let groups = CallGroup::owning(&editor, &calls);
    let group_of =
        rustc_hash::FxHashMap::from_iter(groups.iter().flat_map(|it| it.functions().map(move |at| (at, it))));
    let mut emptied = Vec::new();
    for &function in calls.callees_first() {
        let Some(group) = group_of.get(&function) else { continue };
        let graph = &body_of(&editor, function).graph;
        let weights = Parts::all(graph);
        if weights.is_empty() || !group.can_hoist(&editor) {
            continue;
        }
        let value = |parts: &Parts| {
            let sizes = graph[parts.stored].constant()?.shape().iter().map(|&size| size as i64);
            let value = Value::from(parts.result());
            Some((value, graph.dtype_of(value)?, PartialShape(Some(sizes.collect()))))
        };
        let (nodes, values) =
            (Vec::from_iter(weights.iter().flat_map(Parts::nodes)), weights.iter().filter_map(value).collect());
        emptied.push((function, nodes.clone()));
        editor.apply(FunctionPatch::Hoist(group, Hoisted { function, nodes, values }));
    }
    for (function, nodes) in emptied {
        model.program_mut().with_body(function, |body, _| remove_unused(&mut body.graph, nodes));
    }
}

/// `nodes` are in topological order.
pub(super) fn remove_unused(graph: &mut Graph, nodes: Vec<NodeId>) {
    for id in nodes.into_iter().rev() {
        if !graph[id].is_removed() && graph[id].is_unused() && !graph[id].is_preserved() {
            graph.remove(id);
        }
    }
}

fn weights_of(graph: &Graph) -> Vec<Weight> {
    let (frames, mut all) = (Frames::of(graph), Parts::all(graph));
    all.retain(|parts| frames.of_outputs(parts.stored) == FrameId::ROOT);
    let weight = |parts: &Parts| {
        let tensor = |id: NodeId, max_bytes: usize| graph[id].constant()?.to_tensor(max_bytes).ok();
        let stored = graph[parts.stored].constant()?;
        let scale = match parts.scaling {
            Some([scale, _]) => Some(tensor(scale, 4 * stored.count())?),
            None => None,
        };
        let saved = Checksummed::new(tensor(parts.stored, 8 * stored.stored_size())?)?;
        Some(Weight { nodes: parts.nodes().collect(), saved, is_widened: parts.cast.is_some(), scale })
    };
    all.par_iter().filter_map(weight).collect()
}

pub(super) fn cast(from: DType, to: DType) -> Operation {
    Operation::new(Op::Cast).with("SrcT", from).with("DstT", to)
}
