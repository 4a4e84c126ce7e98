//! The subgraphs that TensorFlow and Keras emit for one layer, and that OpenCV's importer fuses.

use std::sync::LazyLock;

use grapline_ir::{Graph, NodeId, Op, Value};
use rustc_hash::FxHashSet;

use super::network::source;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    BatchNorm,
    Clip,
    /// A layer whose sizes come from a `Shape`.
    ComputedShape,
    Flatten,
    L2Normalize,
    LeakyRelu,
    MeanVarianceNorm,
    PRelu,
    Softmax,
}

#[derive(Debug, Clone)]
pub(super) struct Subgraph {
    pub kind: Kind,
    pub input: Option<Value>,
    /// The constants that the layer takes, in the order of the pattern.
    pub parameters: Vec<Value>,
    pub members: Vec<NodeId>,
    /// Whether the importer writes into a constant that another node reads too.
    pub overwrites_shared: bool,
    /// Whether the nodes read other tensors where the subgraph has its input, which the importer does not check.
    pub has_stray_input: bool,
}

#[derive(Clone)]
enum Pattern {
    Input,
    Any,
    Constant,
    Parameter,
    Overwritten,
    Node(Op, Vec<Pattern>),
}

fn node<const N: usize>(op: Op, inputs: [Pattern; N]) -> Pattern {
    Pattern::Node(op, inputs.into())
}

/// The first matching pattern wins.
static PATTERNS: LazyLock<Vec<(Kind, Pattern)>> = LazyLock::new(|| {
    let shaped = computed_shapes().into_iter().map(|pattern| (Kind::ComputedShape, pattern));
    functions().into_iter().chain(flattenings().map(|pattern| (Kind::Flatten, pattern))).chain(shaped).collect()
});

fn functions() -> Vec<(Kind, Pattern)> {
    use Op::{Add, Exp, Max, Maximum, Mean, Minimum, Mul, Neg, Pow, RealDiv, Relu, Rsqrt, Square, Sub, Sum};
    use Pattern::{Constant, Input, Overwritten, Parameter};
    let deviation = || node(Rsqrt, [node(Add, [Constant, Constant])]);
    let normalized = |scale: Pattern| {
        node(Add, [node(Mul, [Input, scale.clone()]), node(Sub, [Parameter, node(Mul, [Parameter, scale])])])
    };
    let power = || node(Exp, [node(Sub, [Input, node(Max, [Input, Parameter])])]);
    let norm = node(Maximum, [node(Sum, [node(Square, [Input]), Parameter]), Parameter]);
    let mean = || node(Mean, [Input, Constant]);
    let variance = node(Mean, [node(Op::SquaredDifference, [Input, node(Op::StopGradient, [mean()])]), Constant]);
    let spread = node(Pow, [node(Add, [variance, Parameter]), Constant]);
    let sloped = |slopes| node(Add, [node(Relu, [Input]), node(Mul, [slopes, node(Relu, [node(Neg, [Input])])])]);
    vec![
        (Kind::BatchNorm, normalized(node(Mul, [deviation(), Parameter]))),
        (Kind::BatchNorm, normalized(deviation())),
        (Kind::Softmax, node(RealDiv, [power(), node(Sum, [Pattern::Any, Parameter])])),
        (Kind::Softmax, node(RealDiv, [Pattern::Any, node(Sum, [power(), Parameter])])),
        (Kind::L2Normalize, node(Mul, [Input, node(Rsqrt, [norm])])),
        (Kind::MeanVarianceNorm, node(RealDiv, [node(Sub, [Input, mean()]), spread])),
        (Kind::PRelu, sloped(node(Neg, [Parameter]))),
        (Kind::PRelu, sloped(Overwritten)),
        (Kind::Clip, node(Maximum, [node(Minimum, [Input, Parameter]), Parameter])),
        (Kind::LeakyRelu, node(Maximum, [node(Mul, [Input, Parameter]), Input])),
    ]
}

/// A slice of `shape`.
fn part_of(shape: Pattern) -> Pattern {
    node(Op::StridedSlice, [shape, Pattern::Constant, Pattern::Constant, Pattern::Constant])
}

fn size() -> Pattern {
    part_of(node(Op::Shape, [Pattern::Any]))
}

fn flattenings() -> [Pattern; 3] {
    use Pattern::{Constant, Input};
    [[size(), Constant], [part_of(Constant), Constant], [Constant, node(Op::Prod, [size(), Constant])]]
        .map(|sizes| node(Op::Reshape, [Input, node(Op::Pack, sizes)]))
}

fn computed_shapes() -> Vec<Pattern> {
    use Op::{Add, Cast, Mul, Pack, Reshape, ResizeBilinear, Shape, Softmax};
    use Pattern::{Any, Constant, Input, Overwritten, Parameter};
    let scaled = |factor| node(Mul, [size(), factor]);
    let divided = || node(Cast, [node(Op::RealDiv, [node(Cast, [size()]), Overwritten])]);
    let deconvolution = |height: Pattern, width: Pattern| {
        node(Op::Conv2DBackpropInput, [node(Pack, [size(), height, width, Constant]), Parameter, Input])
    };
    let last_size = |begin| node(Op::StridedSlice, [node(Shape, [Any]), begin, Constant, Constant]);
    let (height, width) = (scaled(Constant), node(Mul, [last_size(Overwritten), Constant]));
    let classes = node(Op::Slice, [node(Shape, [Any]), node(Pack, [node(Op::Sub, [Constant, Constant])]), Constant]);
    let flat_softmax = |rows| node(Reshape, [node(Softmax, [node(Reshape, [Input, rows])]), node(Shape, [Any])]);
    vec![
        node(Reshape, [Input, node(Pack, [size(), Overwritten, Constant, Constant])]),
        deconvolution(node(Add, [height.clone(), Constant]), node(Add, [width.clone(), Constant])),
        deconvolution(height, width),
        node(ResizeBilinear, [Input, node(Pack, [scaled(Parameter), scaled(Parameter)])]),
        node(ResizeBilinear, [Input, node(Pack, [divided(), divided()])]),
        node(ResizeBilinear, [Input, scaled(Overwritten)]),
        node(Op::ResizeNearestNeighbor, [Input, scaled(Overwritten)]),
        flat_softmax(Constant),
        flat_softmax(node(Op::ConcatV2, [Constant, classes, Constant])),
        node(Reshape, [Input, node(Shape, [Any])]),
    ]
}

/// Whether some subgraph has this op.
pub(super) fn has_op(op: Op) -> bool {
    static OPS: LazyLock<FxHashSet<Op>> = LazyLock::new(|| {
        let (mut ops, mut pending) = (FxHashSet::default(), Vec::from_iter(PATTERNS.iter().map(|(_, it)| it)));
        while let Some(pattern) = pending.pop() {
            if let Pattern::Node(op, inputs) = pattern {
                ops.insert(*op);
                pending.extend(inputs);
            }
        }
        ops
    });
    OPS.contains(&op)
}

pub(super) fn ending_at(graph: &Graph, root: NodeId) -> Option<Subgraph> {
    PATTERNS.iter().find_map(|&(kind, ref pattern)| {
        let (parameters, members) = (Vec::new(), Vec::new());
        let start =
            Subgraph { kind, input: None, parameters, members, overwrites_shared: false, has_stray_input: false };
        // Only softmax consists of ops that OpenCV also imports individually. For the others, a stray input fails
        // either way.
        matched(graph, pattern, root.into(), start)
            .filter(|subgraph| !subgraph.has_stray_input || kind == Kind::Softmax)
    })
}

/// Matches `pattern` at `edge`, and adds what it captures to `subgraph`.
fn matched(graph: &Graph, pattern: &Pattern, edge: Value, mut subgraph: Subgraph) -> Option<Subgraph> {
    let value = source(graph, edge);
    let node = &graph[value.node];
    match pattern {
        Pattern::Any => {}
        Pattern::Input => subgraph.has_stray_input |= *subgraph.input.get_or_insert(value) != value,
        Pattern::Constant | Pattern::Parameter | Pattern::Overwritten if node.op() != Op::Const => return None,
        Pattern::Constant => subgraph.members.push(value.node),
        Pattern::Parameter => subgraph.parameters.push(value),
        Pattern::Overwritten => {
            subgraph.overwrites_shared |= node.uses().len() > 1 || graph[edge.node].uses().len() > 1;
            subgraph.parameters.push(value);
        }
        Pattern::Node(op, inputs) => {
            let is_op = node.op() == *op || (node.op(), *op) == (Op::AddV2, Op::Add);
            if !is_op || node.inputs().len() != inputs.len() {
                return None;
            }
            subgraph.members.push(value.node);
            let each = |operands: &[Value], subgraph| {
                inputs
                    .iter()
                    .zip(operands)
                    .try_fold(subgraph, |subgraph, (input, &edge)| matched(graph, input, edge, subgraph))
            };
            return match (op, node.inputs()) {
                (Op::Add | Op::Mul | Op::Maximum | Op::Minimum | Op::SquaredDifference, &[a, b]) => {
                    each(&[a, b], subgraph.clone()).or_else(|| each(&[b, a], subgraph))
                }
                (_, operands) => each(operands, subgraph),
            };
        }
    }
    Some(subgraph)
}

/// Whether the node is used only within an `l2_normalize` or a PReLU, which OpenCV runs as one layer.
pub fn is_in_fused_subgraph(graph: &Graph, id: NodeId) -> bool {
    const MAX_DEPTH: usize = 4;
    let sole_reader = |&id: &NodeId| match graph[id].uses() {
        [only] if !graph[id].is_preserved() => Some(only.node),
        _ => None,
    };
    let mut subgraphs =
        std::iter::successors(Some(id), sole_reader).take(MAX_DEPTH).filter_map(|it| ending_at(graph, it));
    subgraphs.any(|subgraph| matches!(subgraph.kind, Kind::L2Normalize | Kind::PRelu) && subgraph.members.contains(&id))
}
