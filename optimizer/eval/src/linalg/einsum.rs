//! `Einsum`: each input is summed over the labels that only it has, and the rest is one batched MatMul.

use std::collections::BTreeMap;

use grapline_ir::{Dims, Tensor};

use super::matmul::batch_matmul;
use crate::{
    Call, EvalError,
    buffer::checked_count,
    error::{BAD_SHAPES, Result, limit_rank, require_shapes},
    geometry::{Einsum, EinsumAxes, Label, Labels, broadcast_size},
    reduce::{Reducer, reduce},
    view::{Axis, View},
};

pub(crate) fn einsum(call: &Call) -> Result<Tensor> {
    let equation = Einsum::parse(call.text("equation")?).ok_or(EvalError::Unsupported("this equation"))?;
    let ranks: Vec<_> = call.inputs.iter().map(Tensor::rank).collect();
    let EinsumAxes { inputs, output } = equation.axes(&ranks).ok_or(BAD_SHAPES)?;
    let sizes = Sizes::of(&inputs, call.inputs)?;
    // Selects labels by presence in the first input, last input and output. Ellipsis axes count as in all three.
    let labels = |wanted: [bool; 3]| -> Vec<Label> {
        let lists = [&inputs[0], &inputs[inputs.len() - 1], &output];
        let role = |label: &Label| lists.map(|list| matches!(label, Label::Broadcast(_)) || list.contains(label));
        sizes.0.keys().copied().filter(|label| role(label) == wanted).collect()
    };
    let (batch, shared) = (labels([true, true, true]), labels([true, true, false]));
    // Transposes an input into these groups of axes, and sums over `summed`.
    let arranged = |input: usize, groups: &[&[Label]], summed: &[Label]| -> Result<Tensor> {
        let (x, order) = (&call.inputs[input], [&groups.concat(), summed].concat());
        let shape: Dims = groups.iter().chain([&summed]).map(|group| sizes.count(group)).collect::<Result<_>>()?;
        let grouped = call.pick(x, &sizes.view(&inputs[input], x.shape(), &order), &shape)?;
        reduce(call, Reducer::Sum, &grouped, &(0..shape.len()).map(|axis| axis == groups.len()).collect::<Vec<_>>())
    };
    let (result, order) = if inputs.len() == 1 {
        (arranged(0, &[&batch], &shared)?, batch)
    } else {
        let (left, right) = (labels([true, false, true]), labels([false, true, true]));
        let a = arranged(0, &[&batch, &left, &shared], &labels([true, false, false]))?;
        let b = arranged(1, &[&batch, &shared, &right], &labels([false, true, false]))?;
        (batch_matmul(call, &a, &b, a.dtype())?, [batch, left, right].concat())
    };
    let shape = sizes.shape(&output);
    if output.len() == order.len() {
        return call.pick(&result, &sizes.view(&order, &sizes.shape(&order), &output), &shape);
    }
    limit_rank(order.len(), 6)?;
    let mut out = call.zeros(result.dtype(), &shape)?;
    out.write(&sizes.view(&output, &shape, &order), &result);
    out.finish()
}

struct Sizes(BTreeMap<Label, usize>);

impl Sizes {
    fn of(labels: &[Labels], inputs: &[Tensor]) -> Result<Self> {
        let mut sizes = BTreeMap::new();
        for (labels, input) in labels.iter().zip(inputs) {
            if (1..labels.len()).any(|at| labels[..at].contains(&labels[at])) {
                limit_rank(labels.len(), 6)?;
            }
            for (&label, &size) in labels.iter().zip(input.shape()) {
                let known = sizes.entry(label).or_insert(size);
                require_shapes(*known == size || matches!(label, Label::Broadcast(_)))?;
                *known = broadcast_size(*known, size).ok_or(BAD_SHAPES)?;
            }
        }
        Ok(Self(sizes))
    }

    fn shape(&self, labels: &[Label]) -> Dims {
        labels.iter().map(|label| self.0[label]).collect()
    }

    fn count(&self, labels: &[Label]) -> Result<usize> {
        checked_count(&self.shape(labels))
    }

    /// A view of a tensor with these labels and shape, with one axis for each label of `order`.
    fn view(&self, labels: &[Label], shape: &[usize], order: &[Label]) -> View {
        let own = View::of(shape).axes;
        let axis = |label: &Label| {
            let matching = labels.iter().zip(&own).filter(|(other, axis)| *other == label && axis.size != 1);
            Axis { size: self.0[label], stride: matching.fold(0, |sum, (_, axis)| axis.stride.wrapping_add(sum)) }
        };
        View { axes: order.iter().map(axis).collect(), offset: 0 }
    }
}
