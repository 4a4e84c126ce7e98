use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "certain-draw",
    summary: "Replaces a Floor or a comparison of uniform random numbers with a Fill if its result is always the same, as in dropout with rate 0.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Floor, Op::Greater, Op::GreaterEqual, Op::Less, Op::LessEqual]), propose),
};

const MAX_STEPS: usize = 8;

/// Each step is monotonic, rounding included. So if the smallest and the largest sample have the same result, all
/// samples do.
fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let (mut steps, mut id) = (SmallVec::<[(NodeId, usize); MAX_STEPS]>::new(), root);
    while !matches!(graph[id].op(), Op::RandomUniform | Op::StatelessRandomUniform | Op::StatelessRandomUniformV2) {
        let is_step = id == root || matches!(graph[id].op(), Op::Add | Op::AddV2 | Op::Sub | Op::Mul | Op::Identity);
        ensure(is_step && graph.is_pure(id) && steps.len() < MAX_STEPS, "its source is not a uniform random op")?;
        let varying = varying_input(graph, id).or_miss("it is not computed from one tensor and constant scalars")?;
        steps.push((id, varying));
        id = graph[id].inputs()[varying].node;
    }
    ensure(!graph[id].is_fed() && graph[id].matches_signature(), "the random numbers may be fed")?;

    let mut extremes = extreme_samples(graph.dtype(id.into())?)?;
    for &(step, varying) in steps.iter().rev() {
        let operand = |(index, &input)| if index == varying { Ok(extremes.clone()) } else { graph.tensor(input) };
        let operands: Vec<_> = graph[step].inputs().iter().enumerate().map(operand).collect::<Result<_, _>>()?;
        extremes = constants::compute(&graph[step], &operands)?;
        let is_finite = extremes.to_floats().is_none_or(|ends| ends.iter().all(|end| end.is_finite()));
        ensure(is_finite, "an intermediate value is not finite")?;
    }
    let result = extremes.splat().or_miss("it depends on the random sample")?;

    let (mut patch, shape) = (Patch::new(), graph[id].inputs()[0]);
    let fill = Operation::new(Op::Fill).with("T", result.dtype()).with("index_type", graph.dtype(shape)?);
    let result = patch.constant("value", result);
    Ok(patch.replace_root(fill, [shape.into(), result]))
}

/// The one input that is not a constant scalar.
fn varying_input(graph: &Editor, id: NodeId) -> Option<usize> {
    let is_scalar = |input| graph.constant(input).is_ok_and(|constant| constant.shape().is_empty());
    let mut varying = graph[id].inputs().iter().enumerate().filter(|&(_, &input)| !is_scalar(input));
    varying.next().filter(|_| varying.next().is_none()).map(|(index, _)| index)
}

/// The smallest and the largest sample. TensorFlow fills the mantissa of a number in [1, 2) with random bits, and
/// subtracts 1.
fn extreme_samples(dtype: DType) -> Result<Tensor, Miss> {
    let fraction_bits = match dtype {
        DType::BF16 => 7,
        DType::F16 => 10,
        DType::F32 => 23,
        DType::F64 => 52,
        _ => return Err(Miss("the random numbers are not floats")),
    };
    let cast = ops::cast(DType::F64, dtype);
    constants::compute(&cast, &[Tensor::vector(vec![0.0, 1.0 - 0.5f64.powi(fraction_bits)])])
}
