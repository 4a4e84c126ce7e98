use grapline_eval::{EvalError, Limits};
use grapline_rewrite::MIN_WEIGHT_ELEMENTS;

use super::MAX_MATERIALIZED_BYTES;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "evaluate",
    summary: "Evaluates an op whose inputs are all constants, if the result is bit-identical to TensorFlow's. At `safe`, also ops that may round differently, such as Exp. At `fast`, also those in half precision.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(is_root), propose),
};

/// A few seconds of one core.
const MAX_WORK: u64 = 1 << 32;

fn is_root(op: Op) -> bool {
    // `uniform-fill` handles those three without materializing them.
    grapline_eval::supports(op) && !matches!(op, Op::Const | Op::Fill | Op::ZerosLike | Op::OnesLike)
}

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let node = &graph[root];
    let constants: SmallVec<[&Constant; 4]> =
        node.inputs().iter().map(|&input| graph.constant(input)).collect::<Result<_, _>>()?;
    ensure(graph.effect(root) == Effect::Pure, "it has a side effect")?;
    if let (Op::Identity, [constant]) = (node.op(), &constants[..]) {
        ensure(graph[node.inputs()[0].node].op() != Op::Enter, "it only forwards a constant that enters the loop")?;
        return Ok(Patch::constants([(*constant).clone()]));
    }
    let is_quantization = emulates_quantization(node, &constants);
    let is_asked_for =
        graph.context().rewriter_config().experimental_disable_folding_quantization_emulation == Some(false);
    ensure(!is_quantization || is_asked_for, "quantized weights stay as they are, unless asked for")?;

    let inputs = materialized(graph, &constants)?;
    let is_exact = grapline_eval::is_exact(node, &inputs);
    ensure(is_exact || graph.allows(Numerics::Safe), "TensorFlow's kernel may round it in another way")?;

    // One ulp of these dtypes is a thousandth of the number, or more.
    let is_half = |input: &Tensor| matches!(input.dtype(), DType::F16 | DType::BF16);
    let is_fine_enough = is_exact || !inputs.iter().any(is_half) || graph.allows(Numerics::Fast);
    ensure(is_fine_enough, "TensorFlow's kernel may round it in another way, and in half precision that needs `fast`")?;

    // Temporaries count against the limit too; the patch is held to the exact size.
    let mut sources: SmallVec<[_; 4]> = node.inputs().iter().zip(inputs.iter().map(Tensor::byte_size)).collect();
    sources.sort_unstable();
    sources.dedup();
    let input_bytes: usize = sources.iter().map(|(_, bytes)| bytes).sum();
    let may_be_uniform = inputs.first().is_some_and(|input| input.splat().is_some());
    let room = if may_be_uniform { MAX_MATERIALIZED_BYTES } else { graph.room_for_constants(root) };
    let max_work = MAX_WORK.min(graph.work_left());
    let mut limits = Limits { max_bytes: room + 8 * input_bytes, max_work };
    let outputs = grapline_eval::evaluate_within(node, &inputs, &mut limits);
    let is_past_total = max_work < MAX_WORK && matches!(outputs, Err(EvalError::TooLarge));
    graph.spend_work(if is_past_total { max_work } else { max_work - limits.max_work });
    let outputs = outputs.map_err(|error| match error {
        EvalError::Unsupported(_) => Miss("there is no kernel for these dtypes and attrs"),
        EvalError::Invalid(_) => Miss("it fails on these inputs, and must still fail at run time"),
        EvalError::TooLarge => Miss("the result is too large, or too much work"),
        EvalError::Undefined(_) => Miss("TensorFlow's result depends on the machine"),
    })?;
    let output_bytes: usize = outputs.iter().map(Tensor::byte_size).sum();
    ensure(is_quantization || output_bytes <= input_bytes.max(MAX_MATERIALIZED_BYTES), "the result is too large")?;

    let mut patch = Patch::new();
    let mut is_read = vec![outputs.len() == 1; outputs.len()];
    for &used in node.uses().iter().filter(|_| outputs.len() > 1) {
        *is_read.get_mut(graph.value_read_by(used).port()).or_miss("a node reads an output that does not exist")? =
            true;
    }
    let outputs =
        outputs.into_iter().zip(is_read).map(|(output, is_read)| is_read.then(|| patch.constant("value", output)));
    let outputs: SmallVec<[_; 1]> = outputs.collect();
    let patch = patch.with_outputs(outputs).allow_partial();
    let patch = if is_exact { patch } else { patch.inexact() };
    Ok(if is_quantization { patch.allow_growth() } else { patch })
}

/// Expands the constants to dense tensors, within limits: a few bytes can encode a large tensor, and a node can have
/// thousands of inputs.
fn materialized(graph: &Editor, constants: &[&Constant]) -> Result<SmallVec<[Tensor; 4]>, Miss> {
    let mut room = 4 * MAX_MATERIALIZED_BYTES;
    let materialize = |constant: &&Constant| {
        let most = room.min(MAX_MATERIALIZED_BYTES).min(graph.work_left().try_into().unwrap_or(usize::MAX));
        let tensor = constant.to_tensor(most).inspect_err(|_| {
            // The remaining budget is too small to be useful.
            if most < room.min(MAX_MATERIALIZED_BYTES) {
                graph.spend_work(most as u64);
            }
        });
        let tensor = tensor.or_miss("an input is damaged or too large")?;
        let added = tensor.byte_size().saturating_sub(constant.stored_size());
        graph.spend_work(added as u64);
        room = room.saturating_sub(added);
        Ok(tensor)
    };
    constants.iter().map(materialize).collect()
}

/// Folding these would turn a small model into a large one, or hide from a converter how it was quantized.
fn emulates_quantization(node: &Operation, inputs: &[&Constant]) -> bool {
    let widens_weight = || {
        let (from, to) = (inputs.first()?.dtype(), node.dtype("DstT")?);
        Some(to.is_float() && from.size()? <= 2 && from.size() < to.size() && inputs[0].count() >= MIN_WEIGHT_ELEMENTS)
    };
    match node.op() {
        Op::Cast => widens_weight() == Some(true) && inputs[0].dtype() != DType::Bool,
        op => op == Op::Dequantize || op.is_fake_quantization(),
    }
}
