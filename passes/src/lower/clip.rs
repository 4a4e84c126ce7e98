use super::check_refused;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "clip",
    summary: "Turns a Maximum or Minimum with a constant scalar, or one of each, into a ClipByValue. The sign of a zero may change.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::Maximum, Op::Minimum]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let (mut source, mut range) = bounded(graph, root)?;
    // The inner one of a pair comes first, and is a ClipByValue by now.
    if let Ok(inner) = graph.sole_producer(source, &[Op::ClipByValue])
        && let Ok([x, low, high]) = graph.operands(inner)
        && let (Some(low), Some(high)) = (bound(graph, low), bound(graph, high))
        && low.max(range[0]) <= high.min(range[1])
    {
        (source, range) = (x, [low.max(range[0]), high.min(range[1])]);
    }
    let mut patch = Patch::new();
    let [low, high] = range.map(|end| patch.constant("bound", Tensor::scalar(end)));
    Ok(patch.replace_root(Operation::new(Op::ClipByValue).with("T", DType::F32), [source.into(), low, high]))
}

/// The tensor, and the range that the node clamps it to.
fn bounded(graph: &Editor, id: NodeId) -> Result<(Value, [f32; 2]), Miss> {
    let [a, b] = graph.operands(id)?;
    let pair = bound(graph, b).map(|end| (a, end)).or_else(|| Some((b, bound(graph, a)?)));
    let (source, end) = pair.or_miss("no operand is one constant float32 number")?;
    Ok((source, if graph[id].op() == Op::Maximum { [end, f32::INFINITY] } else { [f32::NEG_INFINITY, end] }))
}

fn bound(graph: &Editor, value: Value) -> Option<f32> {
    let scalar = graph.constant(value).ok().filter(|constant| constant.shape().is_empty())?.splat()?;
    Some(scalar.elements::<f32>()?[0]).filter(|number| !number.is_nan())
}
