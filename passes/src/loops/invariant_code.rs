//! A loop may run no iteration, so only ops that cannot fail move out of it. Each new loop variable costs about as much
//! as three small ops, so only costly ones do.

use grapline_ir::Body;
use grapline_rewrite::{FunctionPatch, Hoisted, PassContext, ProgramEditor, body_of, call_sites};
use grapline_shapes::{Arguments, Shapes};

use super::loops_to_hoist_from;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "invariant-code",
    summary: "Computes a matrix product or another costly op before a While, if its inputs are the same in every iteration and it cannot fail.",
    numerics: Numerics::Exact,
    action: Action::Program(run),
};

/// An op on fewer elements than this is cheaper than a loop variable.
const MIN_ELEMENTS: i64 = 4096;
/// What an unknown size, such as the batch or a length, counts as.
const TYPICAL_SIZE: i64 = 64;

fn run(editor: &mut ProgramEditor, context: &mut PassContext, rule: &Rule) {
    let mut groups = loops_to_hoist_from(editor, context);
    groups.retain(|group| !invariant_nodes(body_of(editor, group.bodies[0]), |_| true).is_empty());
    if groups.is_empty() {
        return;
    }
    let feeds = if context.has_fixed_batch { Arguments::default() } else { Arguments::with_unknown_batch() };
    let (calls, mut sites) = (editor.calls(), call_sites(editor, &feeds));
    for mut group in groups {
        let (function, body) = (group.bodies[0], body_of(editor, group.bodies[0]));
        let shapes = sites.take_shapes(Some(function));
        let shapes = shapes.unwrap_or_else(|| Shapes::infer_given(&body.graph, editor, sites.arguments(function)));
        // An argument that is a reference variable may change while the loop runs.
        if let Some(hoisted) =
            hoisted(function, body, &shapes).filter(|_| !calls.may_pass_variables() && group.refresh(editor))
        {
            context.count(rule.name, hoisted.values.len() as u64);
            editor.apply(FunctionPatch::Hoist(&group, hoisted));
        }
    }
}

/// In topological order, the ops that depend on invariant arguments, and otherwise only on constants.
fn invariant_nodes(body: &Body, cannot_fail: impl Fn(&Node) -> bool) -> Vec<NodeId> {
    let (graph, mut nodes) = (&body.graph, Vec::new());
    let unchanged = (0..body.args.len()).filter(|&index| identities::returned_argument(body, index) == Some(index));
    let mut invariant = FxHashSet::from_iter(unchanged.map(|index| body.args[index]));
    for id in graph.topological_order() {
        let (node, op) = (&graph[id], graph[id].op());
        let is_invariant = |input: &Value| invariant.contains(&input.node);
        let is_constant =
            |input: &Value| graph[input.node].constant().is_some() && graph[input.node].controls().len() == 0;
        let is_candidate = op.is_elementwise() && !op.is_identity()
            || op.is_matmul()
            || op.only_reshapes()
            || op.is_reduction()
            || matches!(op, Op::BiasAdd | Op::Transpose);
        if is_candidate
            && node.inputs().iter().any(is_invariant)
            && node.inputs().iter().all(|input| is_invariant(input) || is_constant(input))
            && node.controls().len() == 0
            && !node.is_preserved()
            && node.matches_signature()
            && node.attr("_kernel").is_none()
            && cannot_fail(node)
        {
            invariant.insert(id);
            nodes.push(id);
        }
    }
    nodes
}

fn hoisted(function: usize, body: &Body, shapes: &Shapes) -> Option<Hoisted> {
    let graph = &body.graph;
    let movable = invariant_nodes(body, |node| cannot_fail(node, shapes) == Some(true));
    let is_large = |value: &Value| {
        let sizes =
            shapes.of(*value).dims().unwrap_or_default().iter().map(|size| size.known().unwrap_or(TYPICAL_SIZE));
        sizes.fold(1, i64::saturating_mul) >= MIN_ELEMENTS
    };
    let mut costly = FxHashSet::default();
    for &id in &movable {
        let is_costly =
            |input: &Value| costly.contains(&input.node) || is_large(input) && !graph[id].op().only_reshapes();
        costly.extend(graph[id].inputs().iter().any(is_costly).then_some(id));
    }
    // The loop reads these, and they need the nodes before them.
    let is_read =
        |id: &NodeId| costly.contains(id) && graph[*id].uses().iter().any(|used| !costly.contains(&used.node));
    let read = Vec::from_iter(movable.iter().copied().filter(is_read));
    let is_needed = graph.fan_in(read.iter().copied());
    let nodes = graph.topological_order().into_iter().filter(|id| is_needed[id.index()] && graph[*id].op() != Op::_Arg);
    let value = |id: NodeId| Some((id.into(), graph.dtype_of(id.into())?, shapes.of(id.into()).static_shape()));
    let values: Vec<_> = read.iter().copied().map(value).collect::<Option<_>>()?;
    (!values.is_empty()).then(|| Hoisted { function, nodes: nodes.collect(), values })
}

/// Whether the inferred shapes prove it. `None` if they are not known well enough.
fn cannot_fail(node: &Node, shapes: &Shapes) -> Option<bool> {
    let (op, inputs) = (node.op(), node.inputs());
    let dims = |index: usize| shapes.of(inputs[index]).dims();
    let ints = |index: usize| shapes.of(inputs[index]).known_elements();
    let broadcast = |a: &[Dim], b: &[Dim]| {
        let fits = |(a, b): (&Dim, &Dim)| a == b || a.known() == Some(1) || b.known() == Some(1);
        a.len().max(b.len()) <= shapes::MAX_BROADCAST_RANK && a.iter().rev().zip(b.iter().rev()).all(fits)
    };
    let (first, rank) = (dims(0)?, dims(0)?.len());
    let axes = |axes: &[i64]| {
        axes.iter().map(|&axis| grapline_eval::geometry::normalize_axis(axis, rank)).collect::<Option<FxHashSet<_>>>()
    };
    let is_float = node.input_type(0)?.is_float();
    Some(match op {
        Op::Cast => node.dtype("DstT")?.is_float() && node.input_type(0)?.size().is_some(),
        _ if op.is_unary_elementwise() => {
            is_float && !op.is_fake_quantization() && !matches!(op, Op::AsString | Op::Bucketize)
        }
        _ if op.is_broadcasting() => is_float && inputs.len() == 2 && broadcast(first, dims(1)?),
        Op::BiasAdd => {
            node.is_channels_last() && (2..=shapes::MAX_BIAS_ADD_RANK).contains(&rank) && dims(1)? == &first[rank - 1..]
        }
        _ if op.is_matmul() => {
            let ((left_batch, left), (right_batch, right)) =
                (first.split_last_chunk::<2>()?, dims(1)?.split_last_chunk::<2>()?);
            let [is_left_transposed, is_right_transposed] = node.transposes()?;
            let batches_fit = match op {
                Op::MatMul => left_batch.is_empty() && right_batch.is_empty(),
                Op::BatchMatMul => left_batch == right_batch,
                _ => broadcast(left_batch, right_batch),
            };
            batches_fit && left[usize::from(!is_left_transposed)] == right[usize::from(is_right_transposed)]
        }
        Op::Transpose => dims(1)?.len() == 1 && ints(1)?.len() == rank && axes(&ints(1)?)?.len() == rank,
        _ if op.is_reduction() => dims(1)?.len() <= 1 && axes(&ints(1)?)?.len() == ints(1)?.len(),
        Op::ExpandDims => matches!(ints(1)?[..], [axis] if (-1 - rank as i64..=rank as i64).contains(&axis)),
        Op::Squeeze => axes(node.ints("squeeze_dims")?)?.iter().all(|&axis| first[axis].known() == Some(1)),
        Op::Reshape => {
            dims(1)?.len() == 1
                && matches!(ints(1)?[..], [-1, width] if width > 0 && first.last()?.known() == Some(width))
        }
        _ => false,
    })
}
