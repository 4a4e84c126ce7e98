//! Finds the ops that could compute in fewer bits, and says why some cannot.

use grapline_ir::{DType, DeviceName, FrameId, Frames, Graph, Node, NodeId, OUTPUT_SHAPES, Op, Program, Value};
use grapline_rewrite::{CallGraph, asks_for_xla};
use grapline_shapes::{Arguments, Shapes};

use crate::{Precision, builder::constant_of, half, int8, unfuse};

/// An op with fewer weights than this is not counted as a layer.
const MIN_WEIGHTS: usize = 4096;

/// A `float32` matrix product, convolution or embedding lookup with large weights.
#[derive(Clone)]
pub struct Layer {
    /// The position of its function, or `None` in the top graph.
    pub function: Option<usize>,
    pub node: NodeId,
    pub name: String,
    pub op: Op,
    pub weight_shape: Vec<usize>,
    /// Why it stays `float32`, as a clause.
    pub refusal: Option<&'static str>,
    pub(crate) input: Value,
    weights: Value,
    pub(crate) form: Option<int8::Form>,
}

/// Which devices' layers are converted.
#[derive(Debug, Clone, Default)]
pub struct Placement {
    /// A device type, such as `CPU`. `None` stands for all.
    pub wanted: Option<&'static str>,
    /// The type of the device on which a node without one runs.
    pub assumed: String,
}

impl Placement {
    pub fn includes(&self, node: &Node) -> bool {
        let kind = node.device().and_then(|name| DeviceName::parse(name)?.kind);
        self.wanted.is_none_or(|wanted| kind.as_deref().unwrap_or(&self.assumed).eq_ignore_ascii_case(wanted))
    }
}

impl Layer {
    /// Equal for the layers that share their weights, as those of two signatures do.
    pub fn weights_key(&self) -> (Option<usize>, Value, bool) {
        (self.function, self.weights, self.is_lookup())
    }

    pub fn is_lookup(&self) -> bool {
        is_lookup(self.op)
    }
}

pub(crate) fn is_lookup(op: Op) -> bool {
    matches!(op, Op::Gather | Op::GatherV2)
}

fn has_weights(op: Op) -> bool {
    use Op::*;
    is_lookup(op) || matches!(op, MatMul | BatchMatMul | BatchMatMulV2 | Einsum | Conv2D | _FusedMatMul | _FusedConv2D)
}

/// The layers of every graph, in the order of execution.
pub fn find_layers(program: &Program, precision: Precision, placement: &Placement) -> Vec<Layer> {
    let (calls, mut layers) = (CallGraph::of(program), Vec::new());
    let functions = program.functions().iter().enumerate().filter(|(_, function)| !function.is_generic());
    let bodies = functions.filter_map(|(at, function)| Some((Some(at), &function.body()?.graph)));
    for (function, graph) in [(None, &program.graph)].into_iter().chain(bodies).filter(|it| it.1.may_have(has_weights))
    {
        let shapes = Shapes::infer_given(graph, program, &Arguments::with_unknown_batch());
        let (frames, is_compiled) = (Frames::of(graph), function.is_some_and(|at| calls.is_compiled(at)));
        for id in graph.topological_order() {
            let Some((input, weights, weight_shape)) = operands(graph, &shapes, id) else { continue };
            let node = &graph[id];
            let refusals = [
                (!placement.includes(node), "it is placed on another kind of device"),
                (is_compiled || asks_for_xla(node.attrs()), "XLA compiles it"),
                (node.controls().len() > 0 || node.is_fed(), "it has control inputs, or may be fed"),
                (unfuse::parts(node).is_none() || node.attr("_kernel").is_some(), "it has a kernel of its own"),
                (node.attr("_gradient_op_type").is_some(), "it has a custom gradient"),
                (frames.of_outputs(id) != FrameId::ROOT, "it is in a TF1 loop"),
            ];
            let form = match (refusals.into_iter().find(|&(applies, _)| applies), precision.float_type()) {
                (Some((_, refusal)), _) => Err(refusal),
                (None, Some(dtype)) => half::check(graph, node, weight_shape.len(), weights, dtype).map(|()| None),
                (None, None) => constant_of(graph, weights)
                    .ok_or("its weights are a variable or an argument")
                    .and_then(|weights| int8::Form::of(graph, &shapes, id, weights).map(Some)),
            };
            let (name, op, refusal) = (node.name().to_owned(), node.op(), form.as_ref().err().copied());
            layers.push(Layer {
                function,
                node: id,
                name,
                op,
                weight_shape,
                refusal,
                input,
                weights,
                form: form.ok().flatten(),
            });
        }
    }
    layers
}

/// A layer's input, its weights and their shape.
fn operands(graph: &Graph, shapes: &Shapes, id: NodeId) -> Option<(Value, Value, Vec<usize>)> {
    let node = Some(&graph[id]).filter(|node| has_weights(node.op()) && node.matches_signature())?;
    let &[first, second, ..] = node.inputs() else { return None };
    let (input, weights) = if is_lookup(node.op()) { (second, first) } else { (first, second) };
    // In a function that anyone may call, only the recorded shape tells.
    let recorded = || {
        let shape = graph[weights.node].shapes(OUTPUT_SHAPES)?.get(weights.port())?;
        shape.0.as_ref()?.iter().map(|&size| size.try_into().ok()).collect()
    };
    let shape: Vec<usize> = shapes.of(weights).known_shape().map(|sizes| sizes.to_vec()).or_else(recorded)?;
    let count = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size))?;
    let mut sources = std::iter::successors(Some(&graph[weights.node]), |node| {
        node.inputs().first().filter(|_| node.op().is_identity() || node.op().is_enter()).map(|it| &graph[it.node])
    });
    let is_stored = |node: &Node| matches!(node.op(), Op::ReadVariableOp | Op::VariableV2 | Op::Variable | Op::_Arg);
    // A lookup in anything but a constant would have to convert the whole table in each run.
    let is_weight = match is_lookup(node.op()) {
        true => graph[weights.node].constant().is_some(),
        false => sources.by_ref().take(16).any(|node| node.constant().is_some() || is_stored(node)),
    };
    let is_float = [weights, id.into()].iter().all(|&value| graph.dtype_of(value) == Some(DType::F32));
    (is_weight && is_float && count >= MIN_WEIGHTS).then_some((input, weights, shape))
}
