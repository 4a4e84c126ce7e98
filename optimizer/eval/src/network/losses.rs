//! Losses and accuracy, which many exported models compute beside their predictions.

use grapline_ir::{Bool, DType, Op, Operation, Tensor};

use crate::{
    Call,
    array::generate::one,
    buffer::typed,
    call::index,
    elementwise::{broadcast_shape, cast::converted},
    error::{BAD_SHAPES, Result, require_shapes},
    reduce::{Reducer, reduce},
    view::View,
};

pub(crate) fn l2_loss(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    let sum = reduce(call, Reducer::Sum, &call.apply(Op::Square, &[x])?, &vec![true; x.rank()])?;
    call.apply(Op::Mul, &[&sum, &converted(call, &Tensor::scalar(0.5), x.dtype())?])
}

/// The loss of each row, and its gradient.
pub(crate) fn cross_entropy(call: &Call) -> Result<Vec<Tensor>> {
    let is_sparse = call.op() == Op::SparseSoftmaxCrossEntropyWithLogits;
    let labels = if is_sparse { one_hot(call)? } else { call.inputs[1].clone() };
    let shape = broadcast_shape(&[&call.inputs[0], &labels])?;
    require_shapes(shape.len() == 2)?;
    let logits = call.viewed(&call.inputs[0], &View::of(call.inputs[0].shape()).broadcast(&shape))?;
    let neg_log_probs = call.apply(Op::Neg, &[&call.apply(Op::LogSoftmax, &[&logits])?])?;
    let terms = call.apply(if is_sparse { Op::MulNoNan } else { Op::Mul }, &[&neg_log_probs, &labels])?;
    let gradient = call.apply(Op::Sub, &[&call.apply(Op::Softmax, &[&logits])?, &labels])?;
    Ok(vec![reduce(call, Reducer::Sum, &terms, &[false, true])?, gradient])
}

fn one_hot(call: &Call) -> Result<Tensor> {
    let (&[rows, classes], dtype) = (call.inputs[0].shape(), call.inputs[0].dtype()) else { return Err(BAD_SHAPES) };
    let labels = call.ints_shaped(1, &[rows])?;
    labels.iter().try_for_each(|&label| index(label, classes).map(drop))?;
    let depth = call.int_tensor(DType::I32, &[], &[classes as i64])?;
    let inputs = [Tensor::vector(labels), depth, one(dtype)?, call.zeros(dtype, &[])?.finish()?];
    call.nested(&Operation::new(Op::OneHot).with("T", dtype), &inputs)
}

/// A row that has a non-finite score is false.
pub(crate) fn in_top_k(call: &Call) -> Result<Tensor> {
    let &[rows, classes] = call.inputs[0].shape() else { return Err(BAD_SHAPES) };
    let k = if call.op() == Op::InTopK { call.int("k")? } else { call.scalar(2)? };
    call.charge(call.inputs[0].count(), 1)?;
    let scores = typed::<f32>(&call.inputs[0])?;
    let is_among_best = |(row, target): (usize, i64)| {
        let scores = &scores[row * classes..][..classes];
        let better = |target: usize| scores.iter().filter(|&&score| score > scores[target]).count() as i64;
        Bool::from(
            scores.iter().all(|score| score.is_finite()) && index(target, classes).is_ok_and(|it| better(it) < k),
        )
    };
    Ok(Tensor::vector(call.ints_shaped(1, &[rows])?.into_iter().enumerate().map(is_among_best).collect()))
}
