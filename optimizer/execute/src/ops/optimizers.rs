//! The updates of optimizers that have slots. Each takes its variables first, then scalars and the gradient.

use grapline_ir::{DType, Op, Operation, Tensor};

use super::{Outputs, Task};
use crate::error::{Result, require, unsupported};

/// Updates one element of the variable and of each slot, given the gradient and the scalar inputs.
type Step = fn(&mut [f64], f64, &[f64], Flags);

#[derive(Clone, Copy)]
struct Flags {
    uses_nesterov: bool,
    updates_slots: bool,
}

fn momentum(state: &mut [f64], gradient: f64, scalars: &[f64], flags: Flags) {
    let ([variable, sum], &[rate, momentum]) = (state, scalars) else { return };
    *sum = *sum * momentum + gradient;
    *variable -= rate * if flags.uses_nesterov { gradient + *sum * momentum } else { *sum };
}

fn keras_momentum(state: &mut [f64], gradient: f64, scalars: &[f64], flags: Flags) {
    let ([variable, sum], &[rate, momentum]) = (state, scalars) else { return };
    *sum = *sum * momentum - gradient * rate;
    *variable += if flags.uses_nesterov { *sum * momentum - gradient * rate } else { *sum };
}

/// Only `V2` has an epsilon.
fn adagrad(state: &mut [f64], gradient: f64, scalars: &[f64], flags: Flags) {
    if flags.updates_slots {
        state[1] += gradient * gradient;
    }
    state[0] -= scalars[0] * gradient / (state[1].sqrt() + scalars.get(1).unwrap_or(&0.0));
}

fn rms_prop(state: &mut [f64], gradient: f64, scalars: &[f64], _: Flags) {
    let ([variable, square, sum], &[rate, rho, momentum, epsilon]) = (state, scalars) else { return };
    *square += (gradient * gradient - *square) * (1.0 - rho);
    *sum = *sum * momentum + gradient * rate / (*square + epsilon).sqrt();
    *variable -= *sum;
}

fn adam(state: &mut [f64], gradient: f64, scalars: &[f64], flags: Flags) {
    let ([variable, mean, square], &[power1, power2, rate, beta1, beta2, epsilon]) = (state, scalars) else { return };
    *mean += (gradient - *mean) * (1.0 - beta1);
    *square += (gradient * gradient - *square) * (1.0 - beta2);
    let direction = if flags.uses_nesterov { gradient * (1.0 - beta1) + beta1 * *mean } else { *mean };
    *variable -= rate * (1.0 - power2).sqrt() / (1.0 - power1) * direction / (square.sqrt() + epsilon);
}

fn floats(tensor: &Tensor, dtype: DType, shape: &[usize]) -> Result<Vec<f64>> {
    require(tensor.dtype() == dtype && tensor.shape() == shape, "an input has the wrong dtype or shape")?;
    tensor.to_floats().filter(|_| dtype.is_float()).ok_or_else(|| unsupported("no kernel for this dtype"))
}

pub(super) fn apply(mut task: Task) -> Outputs {
    let (last, dtype) = (task.inputs.len() - 1, task.dtype("T")?);
    let (step, count, gradient_input): (Step, _, _) = match task.op() {
        Op::ApplyMomentum | Op::ResourceApplyMomentum => (momentum, 2, 3),
        Op::ResourceApplyKerasMomentum => (keras_momentum, 2, 3),
        Op::ApplyRMSProp | Op::ResourceApplyRMSProp => (rms_prop, 3, last),
        Op::ApplyAdam | Op::ResourceApplyAdam => (adam, 3, last),
        _ => (adagrad, 2, last),
    };
    let flags = Flags { uses_nesterov: task.is_set("use_nesterov"), updates_slots: task.is_set("update_slots") };
    let gradient = task.tensor(gradient_input)?.clone();
    task.reserve(gradient.count(), (count + 1) * size_of::<f64>())?;
    let scalars =
        (count..=last).filter(|&input| input != gradient_input).map(|input| floats(task.tensor(input)?, dtype, &[]));
    let (scalars, shape) = (scalars.collect::<Result<Vec<_>>>()?.concat(), gradient.shape());
    let mut values =
        (0..count).map(|input| floats(&task.value_of(input)?, dtype, shape)).collect::<Result<Vec<_>>>()?;
    for (at, gradient) in floats(&gradient, dtype, shape)?.into_iter().enumerate() {
        let mut state: [f64; 3] = std::array::from_fn(|slot| values.get(slot).map_or(0.0, |values| values[at]));
        step(&mut state[..count], gradient, &scalars, flags);
        values.iter_mut().zip(state).for_each(|(values, new)| values[at] = new);
    }
    let cast = Operation::new(Op::Cast).with("SrcT", DType::F64).with("DstT", dtype);
    for (input, values) in values.into_iter().enumerate() {
        let value = task.kernel(&cast, &[Tensor::new(shape, values)])?;
        task.set_value_of(input, value)?;
    }
    Ok(task.into_reference())
}
