//! Fused LSTM and GRU cells.

use grapline_ir::{Op, Tensor};

use crate::{
    Call,
    array::join::{joined, stacked},
    call::size,
    elementwise::cast::converted,
    error::{BAD_SHAPES, Result, require, require_shapes},
    view::View,
};

/// `concat(x, state) @ weights + bias`, split into `COUNT` gates.
fn gates<const COUNT: usize>(call: &Call, [x, state, weights, bias]: [&Tensor; 4]) -> Result<[Tensor; COUNT]> {
    require_shapes(x.rank() == 2 && state.rank() == 2)?;
    let matmul = call.apply(Op::MatMul, &[&joined(call, &[x.clone(), state.clone()], 1)?, weights])?;
    let (sums, width) = (call.apply(Op::BiasAdd, &[&matmul, bias])?, state.shape()[1]);
    require_shapes(sums.shape()[1] == COUNT * width)?;
    let part = |at| call.viewed(&sums, &View::of(sums.shape()).narrowed(1, at * width, width));
    (0..COUNT).map(part).collect::<Result<Vec<_>>>()?.try_into().map_err(|_| BAD_SHAPES)
}

/// Returns the outputs of `LSTMBlockCell`: `i`, `cs`, `f`, `o`, `ci`, `co` and `h`.
fn lstm_step(call: &Call, x: &Tensor, cell: &Tensor, state: &Tensor) -> Result<[Tensor; 7]> {
    let [weights, peepholes @ .., bias] = call.inputs.last_chunk::<5>().ok_or(BAD_SHAPES)?;
    let [input, mut candidate, mut forget, output] = gates(call, [x, state, weights, bias])?;
    if call.op() == Op::BlockLSTMV2 {
        std::mem::swap(&mut candidate, &mut forget);
    }
    require_shapes(cell.shape() == state.shape() && peepholes.iter().all(|it| it.shape() == &cell.shape()[1..]))?;
    let number = |value: f32| converted(call, &Tensor::scalar(value), x.dtype());
    let (add, times) = (|a: &_, b: &_| call.apply(Op::AddV2, &[a, b]), |a: &_, b: &_| call.apply(Op::Mul, &[a, b]));
    let gate = |sum: Tensor, cell: &Tensor, peephole: usize| {
        let sum = if call.flag("use_peephole")? { add(&sum, &times(cell, &peepholes[peephole])?)? } else { sum };
        call.apply(Op::Sigmoid, &[&sum])
    };
    let forget = add(&forget, &number(call.operation.float("forget_bias").unwrap_or(0.0))?)?;
    let (input, forget, candidate) =
        (gate(input, cell, 0)?, gate(forget, cell, 1)?, call.apply(Op::Tanh, &[&candidate])?);
    let (mut cell, bound) = (add(&times(&input, &candidate)?, &times(&forget, cell)?)?, call.float("cell_clip")?);
    if bound > 0.0 {
        cell = call.apply(Op::ClipByValue, &[&cell, &number(-bound)?, &number(bound)?])?;
    }
    let (output, cell_tanh) = (gate(output, &cell, 2)?, call.apply(Op::Tanh, &[&cell])?);
    let state = times(&output, &cell_tanh)?;
    Ok([input, cell, forget, output, candidate, cell_tanh, state])
}

pub(crate) fn lstm_cell(call: &Call) -> Result<Vec<Tensor>> {
    Ok(lstm_step(call, &call.inputs[0], &call.inputs[1], &call.inputs[2])?.into())
}

/// `BlockLSTM`. Steps past the sequence length are zero.
pub(crate) fn lstm(call: &Call) -> Result<Vec<Tensor>> {
    let (length, x) = (size(call.scalar(0)?)?, &call.inputs[1]);
    require_shapes(x.rank() == 3 && x.count() > 0)?;
    require(length <= x.shape()[0], "the sequence is longer than the input")?;
    let (mut cell, mut state, mut steps) = (call.inputs[2].clone(), call.inputs[3].clone(), Vec::new());
    for time in 0..length {
        let x = call.pick(x, &View::of(x.shape()).narrowed(0, time, 1), &x.shape()[1..])?;
        let step = lstm_step(call, &x, &cell, &state)?;
        (cell, state) = (step[1].clone(), step[6].clone());
        steps.push(step);
    }
    let zeros = call.apply(Op::ZerosLike, &[&state])?;
    let at = |time: usize, part: usize| steps.get(time).map_or(&zeros, |step| &step[part]).clone();
    (0..7).map(|part| stacked(call, &(0..x.shape()[0]).map(|time| at(time, part)).collect::<Vec<_>>(), 0)).collect()
}

/// The reset and update gates, the candidate, and the new state.
pub(crate) fn gru_cell(call: &Call) -> Result<Vec<Tensor>> {
    let [x, state, gate_weights, weights, gate_bias, bias] = [0, 1, 2, 3, 4, 5].map(|input| &call.inputs[input]);
    let [reset, update] = gates(call, [x, state, gate_weights, gate_bias])?.map(|sum| call.apply(Op::Sigmoid, &[&sum]));
    let (reset, update) = (reset?, update?);
    let [candidate] = gates(call, [x, &call.apply(Op::Mul, &[state, &reset])?, weights, bias])?;
    let candidate = call.apply(Op::Tanh, &[&candidate])?;
    let kept = call.apply(Op::Mul, &[&update, &call.apply(Op::Sub, &[state, &candidate])?])?;
    let state = call.apply(Op::AddV2, &[&kept, &candidate])?;
    Ok(vec![reset, update, candidate, state])
}
