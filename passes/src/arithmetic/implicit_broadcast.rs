use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "implicit-broadcast",
    summary: "Removes a Fill, BroadcastTo, Tile or ZerosLike before an elementwise op that can broadcast the operand itself. At `fast`, also for a divisor before a Floor or the like, where Grappler's use of the reciprocal could flip an integer.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(|op| op.is_broadcasting() && op.is_position_independent()), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let inputs = graph[root].inputs();
    let source_of = |input: &Value| Broadcast::of(graph, *input);
    let mut outcome = Err(Miss("no operand is an explicit broadcast"));
    for (index, source) in inputs.iter().map(source_of).enumerate().filter_map(|(index, it)| Some((index, it?))) {
        let others = || inputs.iter().enumerate().filter(|&(other, _)| other != index).map(|(_, &other)| other);
        outcome = Err(Miss("no other operand is known to have the full shape"));
        if others().any(|other| shapes::broadcasts_to(graph, inputs[index], other)) {
            let is_simple =
                matches!(source, Broadcast::Scalar(_)) || graph.dims(root.into())?.len() <= shapes::MAX_BROADCAST_RANK;
            let is_supported =
                graph.dtype(inputs[index]).is_ok_and(|it| it.is_float() || it.is_signed_integer() || it == DType::Bool);
            ensure(is_simple && is_supported, "TensorFlow may not be able to broadcast it")?;
            ensure(!graph[root].accepts_incompatible_shapes(), "it accepts incompatible shapes")?;
            // Grappler multiplies by the reciprocal of a constant divisor, and moves a constant factor into weights.
            let is_divisor = graph[root].op() == Op::RealDiv && index == 1;
            let number = constants::uniform_number(graph, inputs[index]);
            let factor = number
                .map(|it| if is_divisor { 1.0 / it } else { it })
                .filter(|_| is_divisor || graph[root].op() == Op::Mul);
            ensure(factor.is_none_or(f64::is_finite), "Grappler could move an infinite factor into weights")?;
            let mut patch = if is_divisor { Patch::new().inexact() } else { Patch::new() };
            let mut operands: Vec<Operand> = inputs.iter().map(|&input| input.into()).collect();
            operands[index] = match source {
                Broadcast::Scalar(element) => patch.constant("scalar", element),
                Broadcast::Tensor(small) => small.into(),
            };
            return Ok(patch.replace_root(graph[root].operation().clone(), operands));
        }
    }
    outcome
}

/// The scalar or the smaller tensor that an operand is a broadcast of.
enum Broadcast {
    Scalar(Tensor),
    Tensor(Value),
}

impl Broadcast {
    fn of(graph: &Editor, value: Value) -> Option<Self> {
        let node =
            &graph[graph.producer(value, &[Op::Fill, Op::BroadcastTo, Op::Tile, Op::ZerosLike, Op::OnesLike]).ok()?];
        match node.op() {
            Op::Fill => graph.dims(node.inputs()[1]).ok()?.is_empty().then(|| Self::Tensor(node.inputs()[1])),
            Op::BroadcastTo => Some(Self::Tensor(node.inputs()[0])),
            Op::Tile => {
                let (before, after) = (graph.dims(node.inputs()[0]).ok()?, graph.dims(value).ok()?);
                let repeats_unit_axes = before.iter().zip(after).all(|(a, b)| a == b || a.known() == Some(1));
                repeats_unit_axes.then(|| Self::Tensor(node.inputs()[0]))
            }
            _ => constants::uniform(graph, value).map(Self::Scalar),
        }
    }
}
