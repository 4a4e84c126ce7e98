//! Keeps the gradients of a model that is still to be trained.
//!
//! Equal values do not imply equal gradients. They do if both sides of a rewrite consist of differentiable ops, and
//! read the same tensors. So a patch must keep every other op on a gradient path, and must not cut such a path.

use grapline_ir::{DType, Effect, Function, Node, NodeId, Op, Operation, Value};
use smallvec::SmallVec;

use crate::{Editor, Miss, Operand, Patch, checks::gradient_paths::check_stays_connected, ensure};

/// How many nodes one patch may replace.
const SEARCH_LIMIT: usize = 64;
const DISTINCT_RESULTS: &str = "gradients need the results of a function to be distinct tensors";

/// Whether the node stops a gradient or has a custom one, so that it matters even if it forwards its input.
pub(crate) fn overrides_gradient(editor: &Editor, id: NodeId) -> bool {
    let node = &editor[id];
    let blocks_one = || {
        matches!(node.op(), Op::StopGradient | Op::PreventGradient)
            && node.inputs().iter().any(|&input| editor.carries_gradient(input))
    };
    editor.keeps_gradients() && (blocks_one() || has_custom_gradient(node))
}

pub(crate) fn check_gradients(editor: &Editor, root: NodeId, patch: &Patch) -> Result<(), Miss> {
    if !editor.keeps_gradients() {
        return Ok(());
    }
    check_results_stay_distinct(editor, root, patch)?;
    check_captures_stay_distinct(editor, root, |port| patch.outputs.get(port).copied().flatten())?;
    let outputs = patch.outputs.iter().enumerate().filter(|&(port, _)| editor.carries_gradient(root.output(port)));
    let outputs: SmallVec<[Operand; 2]> = outputs.filter_map(|(_, output)| *output).collect();
    if outputs.is_empty() || patch.keeps_gradients {
        return Ok(());
    }
    let op = editor[root].op();
    ensure(!op.is_while(), "TensorFlow derives the loop's gradient from its structure")?;
    if op.is_call() || editor[root].output_count() > Some(1) {
        check_stays_connected(editor, root, patch)?;
    }
    let (mut added, reached) = paths_in_patch(editor, patch, &outputs);
    // Only in a function does TensorFlow's loader give a call its gradient.
    let adds_call = added.iter().any(|new| new.op().is_call() && new.op() != op);
    ensure(
        !adds_call || editor.library().edited_function().is_some(),
        "`tf.gradients` may have no gradient for a call",
    )?;
    // The outputs of these ops are independent of each other.
    let replaced = if op == Op::IdentityN || op.is_call() { Vec::new() } else { paths_to(editor, root, &reached)? };
    for operation in replaced.into_iter().map(|id| editor[id].operation()).filter(|it| !is_smooth(it)) {
        let same_op =
            added.iter().position(|new| new.op() == operation.op() && new.is_dilated() == operation.is_dilated());
        added.swap_remove(
            same_op
                .ok_or(Miss("the gradient could change where an op is not differentiable, as at a tie or at zero"))?,
        );
    }
    ensure(added.into_iter().all(is_smooth), "a new op has no gradient, or not the same one everywhere")
}

/// The new ops on the gradient paths from `outputs`, and the existing tensors where those paths end.
fn paths_in_patch<'p>(editor: &Editor, patch: &'p Patch, outputs: &[Operand]) -> (Vec<&'p Operation>, Vec<Value>) {
    let mut carries = Vec::with_capacity(patch.nodes.len());
    for node in &patch.nodes {
        let is_reached = node.inputs.iter().any(|&input| match input {
            Operand::Existing(value) => editor.carries_gradient(value),
            Operand::New { index, .. } => carries[index],
        });
        carries.push(is_reached && passes_gradient(&node.operation));
    }
    let (mut added, mut reached, mut pending) = (Vec::new(), Vec::new(), outputs.to_vec());
    while let Some(operand) = pending.pop() {
        match operand {
            Operand::Existing(value) => reached.push(value),
            Operand::New { index, .. } if std::mem::take(&mut carries[index]) => {
                added.push(&patch.nodes[index].operation);
                pending.extend(&patch.nodes[index].inputs);
            }
            Operand::New { .. } => {}
        }
    }
    reached.sort_unstable();
    (added, reached)
}

/// The nodes on the gradient paths from `root` back to `ends`, which are sorted. Each path must reach one of them.
fn paths_to(editor: &Editor, root: NodeId, ends: &[Value]) -> Result<Vec<NodeId>, Miss> {
    let (mut passed, mut next) = (vec![root], 0);
    while let Some(&id) = passed.get(next) {
        next += 1;
        let is_source = id != root && (!editor.is_pure(id) || editor[id].op() == Op::_Arg);
        ensure(!is_source && next <= SEARCH_LIMIT, "the gradient would no longer reach an input")?;
        for input in editor[id].inputs().iter().filter(|&&input| editor.carries_gradient(input)) {
            if ends.binary_search(input).is_err() && passed.len() <= SEARCH_LIMIT && !passed.contains(&input.node) {
                passed.push(input.node);
            }
        }
    }
    Ok(passed)
}

/// TensorFlow identifies a function's arguments and results by their tensors. The gradient of a `While` even treats an
/// argument that is also a result as loop-invariant.
fn check_results_stay_distinct(editor: &Editor, root: NodeId, patch: &Patch) -> Result<(), Miss> {
    let results = editor[root].uses().iter().filter(|used| editor[used.node].op() == Op::_Retval);
    let mut seen: SmallVec<[Operand; 4]> = SmallVec::new();
    for output in results.filter_map(|&used| *patch.outputs.get(editor.value_read_by(used).port())?) {
        let is_taken = |value: Value| editor[value.node].op() == Op::_Arg || is_result(editor, value.node);
        let is_taken = seen.contains(&output) || matches!(output, Operand::Existing(value) if is_taken(value));
        ensure(!is_taken, DISTINCT_RESULTS)?;
        seen.push(output);
    }
    Ok(())
}

/// The gradient of an `If` or a `Case` also identifies its inputs by their tensors. `successor` returns the replacement
/// for each output of `id`.
fn check_captures_stay_distinct(
    editor: &Editor,
    id: NodeId,
    successor: impl Fn(usize) -> Option<Operand>,
) -> Result<(), Miss> {
    let mut branches: SmallVec<[NodeId; 2]> = editor[id]
        .uses()
        .iter()
        .map(|used| used.node)
        .filter(|&consumer| editor[consumer].op().is_if_or_case())
        .collect();
    branches.dedup();
    for captures in branches.into_iter().filter_map(|branch| editor[branch].inputs().get(1..)) {
        let after = |value: Value| successor(value.port()).filter(|_| value.node == id).unwrap_or(value.into());
        let meets_another = |&own: &Value| captures.iter().any(|&other| other != own && after(other) == after(own));
        let any_meets = captures.iter().filter(|value| value.node == id).any(meets_another);
        ensure(!any_meets, "gradients need the inputs of an If or a Case to be distinct tensors")?;
    }
    Ok(())
}

pub(crate) fn check_merging_keeps_gradients(editor: &Editor, duplicate: NodeId, original: NodeId) -> Result<(), Miss> {
    if !editor.keeps_gradients() {
        return Ok(());
    }
    ensure(!(is_result(editor, duplicate) && is_result(editor, original)), DISTINCT_RESULTS)?;
    check_captures_stay_distinct(editor, duplicate, |port| Some(original.output(port).into()))
}

fn is_result(editor: &Editor, id: NodeId) -> bool {
    editor[id].uses().iter().any(|used| editor[used.node].op() == Op::_Retval)
}

/// A custom gradient belongs to one function, or refers to tensors inside it.
pub(crate) fn check_no_custom_gradient(editor: &Editor, function: &Function) -> Result<(), Miss> {
    let has_own = || {
        editor.library().gradients().any(|(of_function, _)| of_function == Some(function.name()))
            || function.operations().any(has_custom_gradient)
            || function.body().is_some_and(|body| body.graph.nodes().any(|(_, node)| node.is_fed()))
    };
    ensure(!editor.keeps_gradients() || !has_own(), "the function has a custom gradient")
}

/// Whether a gradient may flow back through the node, given whether one does through any of its inputs.
pub(crate) fn may_carry_gradient(node: &Node, effect: Effect, any_input_does: bool) -> bool {
    let is_source = node.is_fed() || node.op() == Op::_Arg || effect != Effect::Pure && node.op() != Op::RandomUniform;
    (is_source || any_input_does) && passes_gradient(node)
}

/// The gradient of such a node rewrites its functions under fixed names, so no two nodes may share them.
pub(crate) fn owns_its_functions(op: Op) -> bool {
    op.is_if_or_case() || op.is_while()
}

pub(crate) fn passes_gradient(operation: &Operation) -> bool {
    let is_blocked = matches!(operation.op(), Op::StopGradient | Op::ZerosLike | Op::OnesLike);
    let has_output = |count| (0..count).any(|port| is_differentiable(operation.output_type(port)));
    (!is_blocked || has_custom_gradient(operation)) && operation.output_count().is_none_or(has_output)
}

pub fn is_differentiable(dtype: Option<DType>) -> bool {
    dtype.is_none_or(|it| it.is_float() || it.is_complex() || matches!(it, DType::Resource | DType::Variant))
}

/// TensorFlow itself sets `_gradient_op_type` on calls, and drops it when it loads them.
fn has_custom_gradient(operation: &Operation) -> bool {
    let name = operation.explicit_attr("_gradient_op_type").and_then(|_| operation.bytes("_gradient_op_type"));
    name.is_some_and(|name| !(operation.op().is_call() && name.starts_with(b"PartitionedCall")))
}

fn is_smooth(operation: &Operation) -> bool {
    let is_training = operation.op().is_batch_norm() && operation.is_training() != Some(false);
    operation.op().is_smooth() && !operation.is_dilated() && !is_training
}
