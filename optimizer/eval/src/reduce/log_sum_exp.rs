//! Sums of numbers that are held as logarithms.

use grapline_ir::Tensor;

use crate::{
    Call,
    call::{axis, product},
    error::Result,
};

/// `log(exp(a) + exp(b))`.
pub(crate) fn log_add(a: f64, b: f64) -> f64 {
    let (low, high) = if a < b { (a, b) } else { (b, a) };
    if low.is_infinite() { high } else { high + (low - high).exp().ln_1p() }
}

/// `CumulativeLogsumexp`.
pub(crate) fn cumulative(call: &Call) -> Result<Tensor> {
    let (x, mut values) = (&call.inputs[0], call.floats(0)?);
    let axis = axis(call.scalar(1)?, x.rank())?;
    let (length, inner) = (x.shape()[axis], product(&x.shape()[axis + 1..]));
    let (is_exclusive, is_reversed) = (call.flag("exclusive")?, call.flag("reverse")?);
    call.charge(values.len(), 32)?;
    for line in 0..values.len() / length.max(1) {
        let mut total = f64::NEG_INFINITY;
        for step in (0..length).map(|step| if is_reversed { length - 1 - step } else { step }) {
            let (value, before) = (&mut values[(line / inner * length + step) * inner + line % inner], total);
            total = log_add(total, *value);
            *value = if is_exclusive { before } else { total };
        }
    }
    call.float_tensor(x.dtype(), x.shape(), values)
}
