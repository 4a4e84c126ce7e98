//! Guesses valid shapes and values for an input from the ops that read it.

use std::{cell::OnceCell, collections::VecDeque};

use grapline_ir::{Constant, DType, Graph, Node, Op, Program, Value};
use grapline_shapes::{CallSites, Fact, Shapes};
use rustc_hash::FxHashSet;

use super::{parts::Part, text::Text};

/// The limit on the tensors that are visited for one input.
const MAX_STEPS: usize = 400;

#[derive(Debug, Clone, Default)]
pub(super) struct Hints {
    pub rank: Option<usize>,
    /// Pairs of an axis, counted from the last, and its size.
    pub sizes: Vec<(usize, usize)>,
    /// It feeds a convolution or a pooling op, so it must not be too small.
    pub is_image: bool,
    /// Its elements are indices, below this.
    pub bound: Option<usize>,
    /// The constant that they index into.
    pub table: Option<Constant>,
    /// It may control a size or a loop's trip count, so a run with large values would never finish.
    pub controls_size: bool,
    /// Its elements are looked up in a table.
    pub is_key: bool,
    pub text: Option<Text>,
    pub part: Option<Part>,
    /// The width that a sparse tensor must have.
    pub width: Option<usize>,
    /// Whether it is sliced with `[1:]`, and with `[:-1]`, as row splits are to find the lengths of the rows.
    pub is_shifted: [bool; 2],
    pub is_sample_rate: bool,
}

/// The shapes of all the graphs of a program.
pub(crate) struct ProgramShapes<'a> {
    program: &'a Program,
    top: Shapes,
    sites: OnceCell<CallSites>,
    bodies: Vec<OnceCell<Shapes>>,
}

/// A tensor that is derived from the input.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Derived {
    /// The position of the function that it is in.
    function: Option<usize>,
    value: Value,
    has_shape: bool,
    has_values: bool,
}

impl<'a> ProgramShapes<'a> {
    pub fn of(program: &'a Program) -> Self {
        let bodies = program.functions().iter().map(|_| Default::default()).collect();
        Self { program, top: Shapes::infer(&program.graph, program), sites: Default::default(), bodies }
    }

    pub fn shape_of(&self, value: Option<Value>) -> Option<Vec<i64>> {
        Some(self.top.of(value?).dims()?.iter().map(|dim| dim.known().unwrap_or(-1)).collect())
    }

    pub fn scope(&self, function: Option<usize>) -> (&Graph, &Shapes) {
        let Some((at, body)) = function.and_then(|at| Some((at, self.program.functions()[at].body()?))) else {
            return (&self.program.graph, &self.top);
        };
        let sites = self.sites.get_or_init(|| CallSites::of(self.program, |_| false));
        let infer = || Shapes::infer_given(&body.graph, self.program, sites.arguments(at));
        (&body.graph, self.bodies[at].get_or_init(infer))
    }

    pub(super) fn hints(&self, input: Value, dtype: DType) -> Hints {
        let mut hints = Hints::default();
        let mut pending = VecDeque::from([Derived { function: None, value: input, has_shape: true, has_values: true }]);
        let mut seen = FxHashSet::default();
        while let Some(derived) = pending.pop_front().filter(|_| seen.len() < MAX_STEPS) {
            let (graph, shapes) = self.scope(derived.function);
            for used in graph.uses_of(derived.value).take(if seen.insert(derived) { MAX_STEPS } else { 0 }) {
                let (node, index) = (&graph[used.node], used.index());
                let reader = Reader { graph, shapes, node, index };
                if derived.has_shape {
                    reader.hint_shape(&mut hints);
                }
                if derived.has_values && dtype == DType::String {
                    hints.text = hints.text.take().or_else(|| Text::read_by(graph, node, index));
                } else if derived.has_values {
                    reader.hint_bound(&mut hints);
                }
                if derived.has_values && derived.has_shape {
                    reader.hint_part(&mut hints);
                }
                hints.is_sample_rate |= derived.has_values && (node.op(), index) == (Op::Mfcc, 1);
                hints.is_key |= derived.has_values && index == 1 && node.op_name().starts_with("LookupTable");
                hints.controls_size |= controls_size(node.op(), index);
                if let Some((has_shape, has_values)) = reader.passes_on() {
                    let (has_shape, has_values) = (has_shape && derived.has_shape, has_values && derived.has_values);
                    let ports =
                        if node.op() == Op::IdentityN { index..index + 1 } else { 0..node.output_count().unwrap_or(1) };
                    let values = ports.map(|port| used.node.output(port));
                    pending.extend(values.map(|value| Derived { value, has_shape, has_values, ..derived }));
                }
                let argument = self.argument(node, index);
                pending.extend(argument.map(|(at, value)| Derived { function: Some(at), value, ..derived }));
            }
        }
        hints
    }

    /// The function that a call passes this input to, and the argument that it becomes.
    fn argument(&self, call: &Node, index: usize) -> Option<(usize, Value)> {
        let (name, index) = match call.op() {
            Op::Other => (call.op_name(), index),
            op if op.is_partitioned_call() => (call.func("f")?.name.as_str(), index),
            op if op.is_if() => (call.func("then_branch")?.name.as_str(), index.checked_sub(1)?),
            op if op.is_while() => (call.func("body")?.name.as_str(), index),
            _ => return None,
        };
        let at = self.program.function_position(name)?;
        Some((at, (*self.program.functions()[at].body()?.args.get(index)?).into()))
    }
}

fn controls_size(op: Op, index: usize) -> bool {
    use Op::*;
    match op {
        Enter | LoopCond | Range | LinSpace => true,
        Fill | TensorArrayV3 | RandomUniform | RandomStandardNormal | TruncatedNormal => index == 0,
        Tile | Reshape | BroadcastTo | Pad | PadV2 | MirrorPad | TopKV2 | OneHot | TensorListReserve => index == 1,
        ResizeBilinear | ResizeNearestNeighbor | ResizeBicubic | ResizeArea | ReverseSequence => index == 1,
        _ => op.is_while(),
    }
}

/// A node that reads a derived tensor at one of its inputs.
struct Reader<'a> {
    graph: &'a Graph,
    shapes: &'a Shapes,
    node: &'a Node,
    index: usize,
}

impl Reader<'_> {
    fn fact(&self, index: usize) -> Option<&Fact> {
        Some(self.shapes.of(*self.node.inputs().get(index)?))
    }

    /// The size of an axis of an operand, or of the variable behind a handle. A negative axis counts from the end.
    fn size(&self, index: usize, axis: i64) -> Option<usize> {
        let fact = self.fact(index)?;
        let of_handle = fact.handle().and_then(|it| it.dims());
        let dims = of_handle.or_else(|| Some(fact.dims()?.iter().map(|&dim| Some(dim)).collect()))?;
        let axis = if axis < 0 { axis + dims.len() as i64 } else { axis };
        usize::try_from(dims.get(usize::try_from(axis).ok()?)?.as_ref()?.known()?).ok()
    }

    fn number(&self, index: usize) -> Option<i64> {
        self.fact(index)?.known_elements()?.first().copied()
    }

    /// Whether the outputs keep the input's shape, and its values. `None` if the search should stop at this node.
    fn passes_on(&self) -> Option<(bool, bool)> {
        use Op::*;
        let is_elementwise = || {
            self.node.signature().is_some_and(|it| {
                it.definition().input_arg.iter().all(|arg| matches!(arg.name.as_str(), "x" | "y" | "features"))
            })
        };
        Some(match (self.node.op(), self.index) {
            (Identity | IdentityN | Cast | StopGradient | Snapshot | Merge | PlaceholderWithDefault, _) => (true, true),
            (Switch | Enter | EnsureShape | CheckNumerics, 0) | (Select | SelectV2, 1 | 2) => (true, true),
            (Reshape | Squeeze | ExpandDims | Transpose | StridedSlice | Slice | Unpack | Tile | Unique, 0) => {
                (false, true)
            }
            (GatherV2 | Gather | ReverseV2 | TensorListFromTensor | TensorListGetItem, 0) => (false, true),
            (Pack | ConcatV2, _) | (Split, 1) => (false, true),
            (op, 0) if op.is_pad() || matches!(op, Max | Min | Sum | Prod | Mean) => (false, false),
            (BiasAdd | ClipByValue, 0) => (true, false),
            (op, _) if is_elementwise() && !op.is_batch_matmul() && !matches!(op, ZerosLike | OnesLike) => {
                (true, false)
            }
            _ => return None,
        })
    }

    fn hint_shape(&self, hints: &mut Hints) {
        use Op::*;
        let [transpose_a, transpose_b] = self.node.transposes().unwrap_or_default();
        let channels = if self.node.text("data_format") == Some("NCHW") { 2 } else { 0 };
        let (rank, size) = match (self.node.op(), self.index) {
            (Conv2D | DepthwiseConv2dNative | _FusedConv2D, 0) => {
                (Some(4), self.size(1, 2).map(|size| (channels, size)))
            }
            (Conv3D, 0) => (Some(5), self.size(1, 3).map(|size| (0, size))),
            (op, 0) if op.is_batch_norm() => (Some(4), self.size(1, 0).map(|size| (channels, size))),
            (MaxPool | AvgPool | ResizeBilinear | ResizeNearestNeighbor, 0) => (Some(4), None),
            (MatMul | _FusedMatMul, 0) => {
                (Some(2), self.size(1, transpose_b.into()).map(|size| (transpose_a.into(), size)))
            }
            (MatMul | _FusedMatMul, 1) => {
                (Some(2), self.size(0, (!transpose_a).into()).map(|size| ((!transpose_b).into(), size)))
            }
            (op, 0) if op.is_batch_matmul() && !transpose_a => {
                (None, self.size(1, -2 + i64::from(transpose_b)).map(|size| (0, size)))
            }
            (BiasAdd, 0) => (None, self.size(1, 0).map(|size| (channels, size))),
            (BiasAdd, 1) | (_FusedMatMul | _FusedConv2D, 2) => (Some(1), None),
            (Conv2D | DepthwiseConv2dNative | _FusedConv2D, 1) => (Some(4), None),
            (Transpose, 0) => (self.size(1, 0), None),
            (EnsureShape, 0) => {
                let sizes = self.node.shape("shape").and_then(|shape| shape.0.as_deref());
                let known = sizes.into_iter().flatten().rev().enumerate().filter(|(_, size)| **size > 0);
                hints.sizes.extend(known.map(|(from_end, &size)| (from_end, size as usize)));
                (sizes.map(<[i64]>::len), None)
            }
            (op, 0) if op.is_if_or_case() => (Some(0), None),
            (Switch, 1) | (Assert | DecodeWav | ParseSingleExample, 0) => (Some(0), None),
            (DecodeJpeg | DecodePng | DecodeImage, 0) | (Range, _) => (Some(0), None),
            (ParseExample | ParseExampleV2 | StringSplit | StringSplitV2, 0) | (ReverseSequence, 1) => (Some(1), None),
            (Add | AddV2 | Sub | Mul | RealDiv | Maximum | Minimum | SquaredDifference, own @ 0..=1) => {
                (None, self.size(1 - own, -1).filter(|&size| size > 1).map(|size| (0, size)))
            }
            _ => (None, None),
        };
        hints.is_image |= rank >= Some(4) && !matches!(self.node.op(), Transpose | EnsureShape);
        hints.rank = hints.rank.or(rank);
        hints.sizes.extend(size);
    }

    fn hint_part(&self, hints: &mut Hints) {
        hints.part = hints.part.or_else(|| Part::read_by(self.node, self.index));
        match (self.node.op(), self.index) {
            (Op::SparseTensorDenseMatMul, 0) => {
                hints.width = self.size(3, self.node.flag("adjoint_b").unwrap_or(false).into())
            }
            (Op::StridedSlice, 0) => {
                hints.is_shifted[0] |= self.number(1) == Some(1) && self.node.int("end_mask") == Some(1);
                hints.is_shifted[1] |= self.number(2) == Some(-1) && self.node.int("begin_mask") == Some(1);
            }
            _ => {}
        }
    }

    fn hint_bound(&self, hints: &mut Hints) {
        use Op::*;
        let bound = match (self.node.op(), self.index) {
            (Gather | ResourceGather | SparseSegmentSum | SparseSegmentMean, 1) => self.size(0, 0),
            (GatherV2, 1) => self.number(2).and_then(|axis| self.size(0, axis)),
            (GatherNd | ResourceGatherNd, 1) => {
                (0..self.size(1, -1).unwrap_or(1)).filter_map(|axis| self.size(0, axis as i64)).min()
            }
            (OneHot, 0) => self.number(1).and_then(|depth| depth.try_into().ok()),
            (UnsortedSegmentSum | UnsortedSegmentMax, 1) => self.number(2).and_then(|count| count.try_into().ok()),
            (SparseSoftmaxCrossEntropyWithLogits | InTopK | InTopKV2, 1) => self.size(0, -1),
            (op, 0) if op.is_case() => Some(4),
            _ => None,
        };
        if let Some(bound) = bound.filter(|&bound| bound > 0 && hints.bound.is_none_or(|known| bound < known)) {
            let table = constant_behind(self.graph, self.node.inputs()[0]);
            hints.table = table.filter(|table| table.shape().first() == Some(&bound)).cloned();
            hints.bound = Some(bound);
        }
    }
}

/// The constant behind a tensor, looking through `Identity` nodes.
pub(crate) fn constant_behind(graph: &Graph, value: Value) -> Option<&Constant> {
    let copied =
        |value: &Value| graph[value.node].inputs().first().copied().filter(|_| graph[value.node].op() == Op::Identity);
    graph[std::iter::successors(Some(value), copied).take(16).last()?.node].constant()
}
