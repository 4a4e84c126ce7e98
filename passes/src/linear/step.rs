//! Ops that scale or shift a tensor by constants.

use super::{
    affine::Affine,
    channels::{self, Axes},
    linear_op::MAX_CHANNELS,
};
use crate::prelude::*;

pub(super) fn is_step(op: Op) -> bool {
    use Op::*;
    op.is_add()
        || op.is_bias_add()
        || op.is_batch_norm()
        || matches!(op, Sub | Mul | Div | RealDiv | Neg | BatchNormWithGlobalNormalization)
}

/// One scale or shift: an op whose operands are all constants, except `input`.
pub(super) struct Step {
    node: NodeId,
    pub input: Value,
}

impl Step {
    pub fn of(graph: &Editor, node: NodeId) -> Result<Self, Miss> {
        use Op::*;
        let (op, inputs) = (graph[node].op(), graph[node].inputs());
        ensure(is_step(op) && graph.is_pure(node), "its input is not a pure convolution, MatMul, scale or shift")?;
        let index = usize::from(matches!(op, Add | AddV2 | Sub | Mul) && graph.constant(inputs[0]).is_ok());
        for (_, &operand) in inputs.iter().enumerate().filter(|&(at, _)| at != index) {
            graph.constant(operand)?;
        }
        if op.is_batch_norm() {
            ensure(graph[node].is_training() == Some(false), "the batch norm is in training mode")?;
            let is_result = |&used| graph.value_read_by(used).port() == 0;
            let only_result_is_used = !graph[node].is_preserved() && graph[node].uses().iter().all(is_result);
            ensure(only_result_is_used, "the batch norm's other outputs may be read")?;
        }
        Ok(Self { node, input: inputs[index] })
    }

    /// Its scale and shift for each channel, if the channels are on `axes`.
    pub fn affine(&self, graph: &Editor, axes: &Axes) -> Result<Affine, Miss> {
        use Op::*;
        let node = &graph[self.node];
        let numbers = |index: usize| self.per_channel(graph, node.inputs()[index], axes);
        let is_first = node.inputs()[0] == self.input;
        let operand = || numbers(usize::from(is_first));
        let mapped = |numbers: Vec<f64>, function: fn(f64) -> f64| numbers.into_iter().map(function).collect();
        let epsilon = |name| node.float(name).map(f64::from).or_miss("it has no epsilon");
        Ok(match node.op() {
            Add | AddV2 | BiasAdd | BiasAddV1 => Affine::shifting(operand()?),
            Sub if is_first => Affine::shifting(mapped(operand()?, |number| -number)),
            Sub => Affine { scale: vec![-1.0], shift: operand()? },
            Mul => Affine::scaling(operand()?),
            Div | RealDiv => Affine::scaling(mapped(operand()?, f64::recip)),
            Neg => Affine::scaling(vec![-1.0]),
            BatchNormWithGlobalNormalization => {
                let gamma = if node.flag("scale_after_normalization") == Some(true) { numbers(4)? } else { vec![1.0] };
                Affine::normalizing(&numbers(1)?, &numbers(2)?, epsilon("variance_epsilon")?, &gamma, &numbers(3)?)
            }
            _ => Affine::normalizing(&numbers(3)?, &numbers(4)?, epsilon("epsilon")?, &numbers(1)?, &numbers(2)?),
        })
    }

    /// The constant's number for each channel, or its one number for all.
    fn per_channel(&self, graph: &Editor, constant: Value, axes: &Axes) -> Result<Vec<f64>, Miss> {
        let node = &graph[self.node];
        let mut shape = graph.constant(constant)?.shape().to_vec();
        if matches!(node.op(), Op::Add | Op::AddV2 | Op::Sub | Op::Mul | Op::Div | Op::RealDiv) {
            ensure(shapes::broadcasts_to(graph, constant, self.input), "a constant may broadcast the tensor")?;
        } else if node.is_channels_first() {
            shape.resize(graph.dims(self.input)?.len().saturating_sub(1), 1);
        }
        let count = graph.constant(constant)?.count();
        ensure((1..=MAX_CHANNELS).contains(&count), "a constant is not one number per channel")?;
        let numbers = || {
            let tensor = graph.constant(constant)?.to_tensor(8 * MAX_CHANNELS).ok();
            tensor.and_then(|tensor| tensor.to_floats()).or_miss("a constant does not hold real floats")
        };
        if count == 1 {
            return numbers();
        }
        let dims = graph.dims(self.input)?;
        let spread = dims.len().checked_sub(shape.len()).and_then(|missing| {
            shape.splice(0..0, std::iter::repeat_n(1, missing));
            let (own, wanted) = (shape.get(axes.clone())?, channels::sizes(dims.get(axes.clone())?)?);
            let fits = own.iter().zip(&wanted).all(|(&own, &wanted)| own == 1 || own == wanted);
            (fits && own.iter().product::<usize>() == count).then_some((own, wanted))
        });
        let (own, wanted) = spread.or_miss("a constant is not one number per channel")?;
        Ok(broadcast(numbers()?, own, &wanted))
    }
}

fn broadcast(mut numbers: Vec<f64>, from: &[usize], to: &[usize]) -> Vec<f64> {
    let mut within = 1;
    for (&from, &to) in from.iter().zip(to).rev() {
        if from != to {
            numbers = numbers.chunks(within).flat_map(|block| block.repeat(to)).collect();
        }
        within *= to;
    }
    numbers
}
