//! Keeps rounding from flipping an integer.
//!
//! `conv(mask) / 49` is exactly 1 where the mask is full, and slightly less once the division is folded into the
//! weights. A `Floor` after it then returns 0. So no inexact rewrite is applied to a tensor that reaches a
//! discontinuous op through elementwise and data-moving ops alone, in any function.

use grapline_ir::{DType, Graph, Node, NodeId, Op, Program, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{CallKind, Editor, Miss, Numerics, Patch, analysis::calls::callees_of, ensure};

/// How many nodes that were added since the analysis are searched. Beyond that, the rewrite is declined.
const SEARCH_LIMIT: usize = 256;

/// The index of a function, or `None` for the top graph.
type GraphId = Option<usize>;

/// The float tensors of a program that reach a discontinuous op.
#[derive(Debug, Clone, Default)]
pub(crate) struct Discontinuities {
    reaching: FxHashSet<(GraphId, Value)>,
    /// For each graph, the first node id that the analysis did not see.
    id_bounds: FxHashMap<GraphId, usize>,
}

impl Discontinuities {
    pub fn is_empty(&self) -> bool {
        self.reaching.is_empty()
    }

    pub fn is_reached_by(&self, graph_id: GraphId, value: Value) -> bool {
        self.reaching.contains(&(graph_id, value))
    }

    pub fn of(program: &Program) -> Self {
        let graph_at = |graph_id: GraphId| {
            graph_id.map_or(Some(&program.graph), |at| Some(&program.functions()[at].body()?.graph))
        };
        let graph_ids = [None].into_iter().chain((0..program.functions().len()).map(Some));
        let graphs: Vec<_> = graph_ids.filter_map(|graph_id| Some((graph_id, graph_at(graph_id)?))).collect();
        let mut pending = Vec::new();
        for &(graph_id, graph) in &graphs {
            for (_, node) in graph.nodes_of(Op::is_discontinuous).filter(|&(id, _)| is_discontinuous(graph, id)) {
                // `DivNoNan` is discontinuous only in its divisor.
                let operands = floats_read(graph, node).skip(usize::from(node.op() == Op::DivNoNan));
                pending.extend(operands.map(|input| (graph_id, input)));
            }
        }
        if pending.is_empty() {
            return Self::default();
        }
        let mut callers = vec![Vec::new(); program.functions().len()];
        for &(graph_id, graph) in &graphs {
            for (_, call) in graph.nodes_naming_functions() {
                callees_of(program, call).for_each(|callee| callers[callee].push((graph_id, call)));
            }
        }
        let mut reaching = FxHashSet::default();
        while let Some((graph_id, value)) = pending.pop() {
            let Some(graph) = graph_at(graph_id).filter(|_| reaching.insert((graph_id, value))) else { continue };
            let node = &graph[value.node];
            if let (Op::_Arg, Some(function), Some(index)) = (node.op(), graph_id, node.int("index")) {
                for &(caller, call) in &callers[function] {
                    let kind = CallKind::of(call).map_or(CallKind::Plain, |(kind, _)| kind);
                    pending.extend(call.inputs().get(kind.skipped() + index as usize).map(|&input| (caller, input)));
                    // A loop variable is the result of the iteration before.
                    pending.extend(results(program, call, index as usize).filter(|_| kind == CallKind::Loop));
                }
            } else if node.op().is_call() || node.op() == Op::Other {
                pending.extend(results(program, node, value.port()));
                let is_loop = node.op().is_while();
                pending.extend(node.inputs().get(value.port()).filter(|_| is_loop).map(|&input| (graph_id, input)));
            } else if node.op() == Op::IdentityN {
                pending.extend(node.inputs().get(value.port()).map(|&input| (graph_id, input)));
            } else if propagates_rounding(node.op()) {
                pending.extend(floats_read(graph, node).map(|input| (graph_id, input)));
            }
        }
        Self { reaching, id_bounds: graphs.iter().map(|&(graph_id, graph)| (graph_id, graph.id_bound())).collect() }
    }
}

pub(crate) fn check_rounding(editor: &Editor, root: NodeId, patch: &Patch) -> Result<(), Miss> {
    let reason = "its result reaches a Floor, a comparison or a Cast to integers, which rounding could flip";
    ensure(!patch.is_inexact || editor.may_change_rounding(root), reason)
}

impl Editor<'_> {
    /// Whether an inexact patch is allowed at this node.
    pub fn may_change_rounding(&self, root: NodeId) -> bool {
        self.allows(Numerics::Fast) || !reaches_discontinuity(self, root)
    }
}

fn reaches_discontinuity(editor: &Editor, root: NodeId) -> bool {
    let (Discontinuities { reaching, id_bounds }, graph_id) =
        (&editor.calls().discontinuities, editor.library().edited_function());
    let Some(&analyzed_bound) = id_bounds.get(&graph_id) else { return false };
    let (mut pending, mut steps) = (vec![root], 0);
    while let Some(id) = pending.pop() {
        if (0..editor[id].output_count().unwrap_or(0)).any(|port| reaching.contains(&(graph_id, id.output(port)))) {
            return true;
        }
        for consumer in editor[id].uses().iter().map(|used| used.node).filter(|_| id.index() >= analyzed_bound) {
            steps += 1;
            // The analysis does not cover the inputs of results and calls.
            let is_boundary = editor[consumer].op() == Op::_Retval || editor[consumer].op().is_call();
            if steps > SEARCH_LIMIT || is_boundary || is_discontinuous(editor, consumer) {
                return true;
            }
            pending.extend(propagates_rounding(editor[consumer].op()).then_some(consumer));
        }
    }
    false
}

/// The tensors that a call's functions return for one of its outputs.
fn results<'a>(program: &'a Program, call: &'a Node, port: usize) -> impl Iterator<Item = (GraphId, Value)> {
    callees_of(program, call).filter_map(move |function| {
        let body = program.functions()[function].body()?;
        Some((Some(function), *body.graph[*body.results.get(port)?].inputs().first()?))
    })
}

/// `TensorList`s and `TensorArray` flows count, since they represent the floats in them.
fn floats_read<'a>(graph: &'a Graph, node: &'a Node) -> impl Iterator<Item = Value> {
    let may_round = |dtype: DType| dtype.is_float() || dtype.is_complex() || dtype == DType::Variant;
    node.inputs().iter().copied().filter(move |&input| graph.dtype_of(input).is_none_or(may_round))
}

fn is_discontinuous(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    match node.op() {
        Op::Cast => node.dtype("DstT").is_none_or(|to| !to.is_float() && !to.is_complex()),
        op if op.is_ordering() => !is_activation(graph, node),
        op => op.is_discontinuous(),
    }
}

/// Whether a comparison with zero only selects between two operands that are equal at zero, as in `where(x > 0, x,
/// slope * x)`.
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
    let is_continuous = |consumer: &Node| {
        matches!(consumer.op(), Op::Select | Op::SelectV2) && consumer.inputs().iter().skip(1).all(vanishes_with_x)
    };
    let mut consumers = comparison.uses().iter().map(|used| &graph[used.node]);
    !comparison.is_preserved() && consumers.all(is_continuous)
}

/// Whether each output element comes from one element of each input, so that a rounding error reaches it directly.
fn propagates_rounding(op: Op) -> bool {
    use Op::*;
    op.is_elementwise() && !matches!(op, ZerosLike | OnesLike)
        || op.is_bias_add()
        || op.is_batch_norm()
        || op.moves_data()
        || op.is_control_flow()
        || op.is_tensor_list()
        || op.is_tensor_array()
        || matches!(op, PlaceholderWithDefault | EnsureShape | CheckNumerics | CheckNumericsV2 | Print)
        || matches!(op, ScatterNd | TensorScatterAdd | TensorScatterSub | TensorScatterMax | TensorScatterMin)
        || matches!(op, Max | Min | MaxPool | MaxPoolV2 | MaxPool3D | TopKV2)
}
