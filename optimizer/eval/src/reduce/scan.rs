//! `Cumsum` and `Cumprod`. TensorFlow accumulates strictly in order.

use grapline_ir::Tensor;

use super::Reducer;
use crate::{
    Call,
    buffer::RawBytes,
    call::{axis, product},
    error::Result,
};

pub(crate) fn scan(call: &Call) -> Result<Tensor> {
    let (x, reducer) = (&call.inputs[0], Reducer::of(call.op()));
    let axis = axis(call.scalar(1)?, x.rank())?;
    let (is_exclusive, is_reversed) = (call.flag("exclusive")?, call.flag("reverse")?);
    let (step, mut out) = (reducer.step(x.dtype(), call.mode)?, call.zeros(x.dtype(), x.shape())?);
    if x.count() == 0 {
        return out.finish();
    }
    let start = call.filled(&reducer.start(call, x.dtype())?, &x.shape()[axis + 1..])?.bytes;
    let (length, row) = (x.shape()[axis], product(&x.shape()[axis + 1..]) * x.width());
    let mut total = start.clone();
    for (source, out) in x.data().chunks(length * row).zip(out.bytes.chunks_mut(length * row)) {
        total.copy_from_slice(&start);
        for count in 0..length {
            let at = row * if is_reversed { length - 1 - count } else { count };
            let out = &mut out[at..][..row];
            step.run(&[&total, &source[at..][..row]], out)?;
            if is_exclusive {
                total.swap_with_slice(out);
            } else {
                total.copy_from_slice(out);
            }
        }
    }
    out.finish()
}
