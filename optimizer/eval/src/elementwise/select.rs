//! `Select` and `ClipByValue`.

use grapline_ir::{Bool, Op, Tensor};

use super::Loop;
use crate::{
    Call, Mode,
    buffer::RawBytes,
    call::dims,
    error::{Result, require_shapes},
    number::{Real, with_type},
};

pub(crate) fn select(call: &Call) -> Result<Tensor> {
    let (mut condition, then, otherwise) = (call.inputs[0].clone(), &call.inputs[1], &call.inputs[2]);
    if call.op() == Op::Select {
        require_shapes(then.shape() == otherwise.shape())?;
        if condition.rank() == 1 && then.shape().starts_with(condition.shape()) {
            condition = condition.reshaped(&dims(&[condition.shape(), &vec![1; then.rank() - 1]]))?;
        } else {
            require_shapes(condition.rank() == 0 || condition.shape() == then.shape())?;
        }
    }
    let function = match then.width() {
        1 => choice::<u8>(),
        2 => choice::<u16>(),
        4 => choice::<u32>(),
        8 => choice::<u64>(),
        _ => choice::<u128>(),
    };
    function.apply(call, &[&condition, then, otherwise], then.dtype())
}

fn choice<W: bytemuck::Pod>() -> Loop {
    Loop::ternary(|condition: Bool, then: W, otherwise| Some(if condition.get() { then } else { otherwise }))
}

pub(crate) fn clip(call: &Call) -> Result<Tensor> {
    let (x, mode) = (&call.inputs[0], call.mode);
    require_shapes(call.inputs[1..].iter().all(|bound| bound.rank() == 0 || bound.shape() == x.shape()))?;
    with_type!(x.dtype(), T in reals => Loop::ternary(move |x: T, low, high| clipped(x, low, high, mode)))
        .declining("a NaN, bounds out of order, or a choice between zeros")
        .apply_to_inputs(call)
}

pub(super) fn clipped<T: Real>(x: T, low: T, high: T, mode: Mode) -> Option<T> {
    let is_ordered = low.wide() <= high.wide() && x.wide().partial_cmp(&low.wide()).is_some();
    mode.accept(x.smaller(high, mode)?.larger(low, mode)?, is_ordered)
}
