//! Keeps rounding from flipping an integer.
//!
//! `conv(mask) / 49` is exactly 1 where the mask is full, and a hair less once the division is folded into the weights.
//! A `Floor` after it turns that hair into a whole step. So no inexact rewrite is made of a tensor that reaches a
//! discontinuous op through elementwise and data-moving ops alone, in any function.

use grapline_ir::{DType, Graph, Node, NodeId, Op, Program, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{CallKind, Editor, Miss, Numerics, Patch, ensure};

/// How many nodes that were added since the survey are followed. Past that, the rewrite is declined.
const SEARCH_LIMIT: usize = 256;

/// The position of a function, or `None` for the top graph.
type Place = Option<usize>;

/// The float tensors of a program that reach a discontinuous op.
#[derive(Debug, Clone, Default)]
pub(crate) struct Discontinuities {
    reaching: FxHashSet<(Place, Value)>,
    /// For each graph, the first id that was not surveyed.
    id_bounds: FxHashMap<Place, usize>,
}

impl Discontinuities {
    pub fn of(program: &Program) -> Self {
        let graph_at =
            |place: Place| place.map_or(Some(&program.graph), |at| Some(&program.functions()[at].body()?.graph));
        let places = [None].into_iter().chain((0..program.functions().len()).map(Some));
        let graphs: Vec<_> = places.filter_map(|place| Some((place, graph_at(place)?))).collect();
        let mut pending = Vec::new();
        for &(place, graph) in &graphs {
            for (_, node) in graph.nodes_of(may_be_discontinuous).filter(|&(id, _)| is_discontinuous(graph, id)) {
                // Of a safe division, only a divisor of zero is a special case.
                let operands = floats_read(graph, node).skip(usize::from(node.op() == Op::DivNoNan));
                pending.extend(operands.map(|input| (place, input)));
            }
        }
        if pending.is_empty() {
            return Self::default();
        }
        let mut callers = vec![Vec::new(); program.functions().len()];
        for &(place, graph) in &graphs {
            for (_, call) in graph.nodes_naming_functions() {
                callees(program, call).for_each(|callee| callers[callee].push((place, call)));
            }
        }
        let mut reaching = FxHashSet::default();
        while let Some((place, value)) = pending.pop() {
            let Some(graph) = graph_at(place).filter(|_| reaching.insert((place, value))) else { continue };
            let node = &graph[value.node];
            if let (Op::_Arg, Some(function), Some(index)) = (node.op(), place, node.int("index")) {
                for &(caller, call) in &callers[function] {
                    let kind = CallKind::of(call).map_or(CallKind::Plain, |(kind, _)| kind);
                    pending.extend(call.inputs().get(kind.skipped() + index as usize).map(|&input| (caller, input)));
                    // A loop variable is the result of the iteration before.
                    pending.extend(results(program, call, index as usize).filter(|_| kind == CallKind::Loop));
                }
            } else if node.op().is_call() || node.op() == Op::Other {
                pending.extend(results(program, node, value.port()));
                let is_loop = matches!(node.op(), Op::While | Op::StatelessWhile);
                pending.extend(node.inputs().get(value.port()).filter(|_| is_loop).map(|&input| (place, input)));
            } else if node.op() == Op::IdentityN {
                pending.extend(node.inputs().get(value.port()).map(|&input| (place, input)));
            } else if hands_on_rounding(node.op()) {
                pending.extend(floats_read(graph, node).map(|input| (place, input)));
            }
        }
        Self { reaching, id_bounds: graphs.iter().map(|&(place, graph)| (place, graph.id_bound())).collect() }
    }
}

impl Editor<'_> {
    pub(super) fn check_rounding(&self, root: NodeId, patch: &Patch) -> Result<(), Miss> {
        let matters = patch.rounds_otherwise && self.context().numerics() < Numerics::Fast;
        let reason = "its result reaches a Floor, a comparison or a Cast to integers, which rounding could flip";
        ensure(!matters || !self.reaches_discontinuity(root), reason)
    }

    fn reaches_discontinuity(&self, root: NodeId) -> bool {
        let (Discontinuities { reaching, id_bounds }, place) =
            (&self.calls().discontinuities, self.library().lent_body());
        let Some(&surveyed) = id_bounds.get(&place) else { return false };
        let (mut pending, mut steps) = (vec![root], 0);
        while let Some(id) = pending.pop() {
            if (0..self[id].output_count().unwrap_or(0)).any(|port| reaching.contains(&(place, id.output(port)))) {
                return true;
            }
            for reader in self[id].uses().iter().map(|used| used.node).filter(|_| id.index() >= surveyed) {
                steps += 1;
                // The survey does not say which of their inputs these stand for.
                let is_boundary = self[reader].op() == Op::_Retval || self[reader].op().is_call();
                if steps > SEARCH_LIMIT || is_boundary || is_discontinuous(self, reader) {
                    return true;
                }
                pending.extend(hands_on_rounding(self[reader].op()).then_some(reader));
            }
        }
        false
    }
}

fn callees<'a>(program: &'a Program, call: &'a Node) -> impl Iterator<Item = usize> {
    let mut names = Vec::new();
    call.for_each_function(&mut |name| names.push(name));
    names.into_iter().filter_map(|name| program.function_position(name))
}

/// What the functions of a call return for one of its outputs.
fn results<'a>(program: &'a Program, call: &'a Node, port: usize) -> impl Iterator<Item = (Place, Value)> {
    callees(program, call).filter_map(move |function| {
        let body = program.functions()[function].body()?;
        Some((Some(function), *body.graph[*body.results.get(port)?].inputs().first()?))
    })
}

/// Lists and the flows of `TensorArray`s count, since they stand for the floats in them.
fn floats_read<'a>(graph: &'a Graph, node: &'a Node) -> impl Iterator<Item = Value> {
    let may_round = |dtype: DType| dtype.is_float() || dtype.is_complex() || dtype == DType::Variant;
    node.inputs().iter().copied().filter(move |&input| graph.dtype_of(input).is_none_or(may_round))
}

fn is_comparison(op: Op) -> bool {
    matches!(op, Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual)
}

#[rustfmt::skip]
fn may_be_discontinuous(op: Op) -> bool {
    use Op::*;
    is_comparison(op) || matches!(
        op,
        Cast | Bitcast | Floor | Ceil | Round | Rint | Sign | Equal | NotEqual
        | DivNoNan | FloorDiv | FloorMod | Mod | TruncateDiv | TruncateMod
        | Range | Where | Bucketize | HistogramFixedWidth | LowerBound | UpperBound | AsString
        | Unique | UniqueV2 | UniqueWithCounts | UniqueWithCountsV2 | ListDiff
        | QuantizeV2 | QuantizeAndDequantizeV2 | QuantizeAndDequantizeV3 | QuantizeAndDequantizeV4
        | FakeQuantWithMinMaxArgs | FakeQuantWithMinMaxVars | FakeQuantWithMinMaxVarsPerChannel | UniformQuantize
    )
}

fn is_discontinuous(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    match node.op() {
        Op::Cast => node.dtype("DstT").is_none_or(|to| !to.is_float() && !to.is_complex()),
        op if is_comparison(op) => !is_activation(graph, node),
        op => may_be_discontinuous(op),
    }
}

/// Whether a comparison with zero only picks between two sides that meet there, as in `where(x > 0, x, slope * x)`.
fn is_activation(graph: &Graph, comparison: &Node) -> bool {
    let is_zero = |value: Value| {
        let values = graph[value.node].constant().filter(|it| it.count() == 1).and_then(|it| it.leading_values().ok());
        graph[value.node].op() == Op::ZerosLike || values.and_then(|it| it.to_floats()).is_some_and(|it| it == [0.0])
    };
    let x = match *comparison.inputs() {
        [x, zero] | [zero, x] if is_zero(zero) => x,
        _ => return false,
    };
    let vanishes_with_x = |&side: &Value| {
        let node = &graph[side.node];
        side == x || is_zero(side) || node.op() == Op::Mul && node.inputs().contains(&x)
    };
    let is_continuous = |reader: &Node| {
        matches!(reader.op(), Op::Select | Op::SelectV2) && reader.inputs().iter().skip(1).all(vanishes_with_x)
    };
    let mut readers = comparison.uses().iter().map(|used| &graph[used.node]);
    !comparison.is_preserved() && readers.all(is_continuous)
}

/// Whether each element of the result is made of one element of each input.
#[rustfmt::skip]
fn hands_on_rounding(op: Op) -> bool {
    use Op::*;
    const FAMILIES: [&str; 7] =
        ["TensorList", "TensorArray", "TensorScatter", "MatrixDiag", "MatrixSetDiag", "SpaceTo", "BatchToSpace"];
    op.is_control_flow() || FAMILIES.iter().any(|family| op.name().starts_with(family)) || matches!(
        op,
        // Elementwise
        Add | AddV2 | AddN | Sub | Mul | MulNoNan | Div | RealDiv | DivNoNan | Pow | SquaredDifference | Atan2 | Xdivy
        | Xlogy | Xlog1py | Maximum | Minimum | ClipByValue | BiasAdd | BiasAddV1 | Cast | Complex | ComplexAbs | Real
        | Imag | Conj | Angle | Neg | Abs | Square | Sqrt | Rsqrt | Reciprocal | Inv | Exp | Expm1 | Log | Log1p
        | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Erf | Erfc | Erfinv
        | Lgamma | Digamma | Sigmoid | Relu | Relu6 | LeakyRelu | Elu | Selu | Softplus | Softsign
        | FusedBatchNorm | FusedBatchNormV2 | FusedBatchNormV3
        // Data-moving
        | Identity | IdentityN | Snapshot | StopGradient | PreventGradient | PlaceholderWithDefault | EnsureShape
        | CheckNumerics | CheckNumericsV2 | Print | DeepCopy | GuaranteeConst | Select | SelectV2
        | Reshape | Squeeze | ExpandDims | Transpose | ConjugateTranspose | Reverse | ReverseV2 | ReverseSequence | Roll
        | Slice | StridedSlice | Split | SplitV | Unpack | Pack | Concat | ConcatV2 | Pad | PadV2 | MirrorPad
        | Tile | BroadcastTo | Fill | Gather | GatherV2 | GatherNd | ScatterNd
        | TensorStridedSliceUpdate | DynamicStitch | DynamicPartition | OneHot | SparseToDense | RaggedTensorToTensor
        | Diag | DiagPart | MatrixBandPart
        | DepthToSpace | ParallelDynamicStitch | ExtractVolumePatches | ExtractImagePatches | ResizeNearestNeighbor
        | Max | Min | MaxPool | MaxPoolV2 | MaxPool3D | TopKV2
    )
}
