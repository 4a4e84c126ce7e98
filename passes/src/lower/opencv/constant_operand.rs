use grapline_eval::Limits;
use grapline_target::Cause;

use super::{at_misreadings, typed};
use crate::{
    lower::reshapes::{product, reshaped, sizes},
    prelude::*,
};

pub(crate) const RULE: Rule = Rule {
    name: "constant-operand",
    summary: "Reshapes to a matrix around an op whose constant operand OpenCV would broadcast along the wrong axes. An addition gets a Mul by ones before it.",
    numerics: Numerics::Exact,
    action: Action::Graph(|graph, rule| at_misreadings(graph, rule, is_wanted, propose)),
};

const MAX_BYTES: usize = 256 << 20;

fn is_wanted(op: Op, cause: Cause) -> bool {
    matches!(op, Op::Add | Op::AddV2 | Op::BiasAdd | Op::Sub | Op::Mul | Op::RealDiv)
        && matches!(cause, Cause::Broadcast | Cause::Batch)
}

fn propose(graph: &Editor, root: NodeId, _: Cause) -> Result<Patch, Miss> {
    let (node, [left, right]) = (&graph[root], graph.operands(root)?);
    let commutes = node.op().is_commutative();
    let (data, constant) = if commutes && graph.constant(left).is_ok() { (right, left) } else { (left, right) };
    let (constant, whole) = (graph.constant(constant)?, sizes(graph, root.into())?);
    ensure(!node.is_channels_first(), "its channels are not last")?;
    ensure(sizes(graph, data)? == whole, "the constant may broadcast the other operand")?;

    let row = &whole[whole.len().saturating_sub(constant.shape().iter().skip_while(|&&size| size == 1).count())..];
    let numbers = as_row(constant, &row.iter().copied().collect::<Option<Vec<_>>>().or_miss("a size is not known")?)?;
    // In these shapes, the last axis is OpenCV's first after the batch, which is where it applies a scale.
    let is_in_place = row.len() == 1 && matches!(whole.len(), 2 | 4);
    let (mut patch, mut result) = (Patch::new(), data.into());
    if !is_in_place {
        result = reshaped(&mut patch, result, DType::F32, &[None, product(row)])?;
    }
    let (op, numbers) = match node.op() {
        Op::Mul | Op::RealDiv => (node.op(), numbers),
        Op::Sub => (Op::AddV2, constants::compute(&typed(Op::Neg), &[numbers])?),
        _ => (Op::AddV2, numbers),
    };
    if op == Op::AddV2 {
        let ones = patch.constant("ones", Tensor::vector(vec![1f32; numbers.count()]));
        result = patch.add("scaled", typed(Op::Mul), [result, ones]);
    }
    let numbers = patch.constant("row", numbers);
    result = patch.add("rows", typed(op), [result, numbers]);
    if !is_in_place {
        result = reshaped(&mut patch, result, DType::F32, &whole)?;
    }
    Ok(patch.with_output(result).allow_growth())
}

/// The constant, broadcast to these last sizes, as a vector.
fn as_row(constant: &Constant, sizes: &[i64]) -> Result<Tensor, Miss> {
    const TOO_LARGE: &str = "a constant is damaged, or too large to materialize";
    let own = &constant.shape()[constant.shape().len() - sizes.len()..];
    let inputs = [
        constant.to_tensor(MAX_BYTES).and_then(|it| it.reshaped(own)).or_miss(TOO_LARGE)?,
        constants::int_vector(sizes)?,
    ];
    let outputs =
        grapline_eval::evaluate(&typed(Op::BroadcastTo), &inputs, Limits { max_bytes: MAX_BYTES, max_work: u64::MAX });
    outputs.ok().and_then(|outputs| outputs[0].reshaped(&[outputs[0].count()]).ok()).or_miss(TOO_LARGE)
}
