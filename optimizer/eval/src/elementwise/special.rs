//! Special functions that are run but never folded.

use std::f64::consts::{FRAC_1_SQRT_2, PI, TAU};

use grapline_ir::{DType, Op, Tensor};

use super::Loop;
use crate::{Call, error::Result};

fn digamma(mut x: f64) -> f64 {
    /// The Bernoulli numbers of the asymptotic series, each divided by its index.
    const SERIES: [f64; 7] = [1. / 12., -1. / 120., 1. / 252., -1. / 240., 1. / 132., -691. / 32760., 1. / 12.];
    if x < 0.0 {
        return if x == x.floor() { f64::NAN } else { digamma(1.0 - x) - PI / (PI * (x - x.round())).tan() };
    }
    let mut steps = 0.0;
    while x < 10.0 {
        (steps, x) = (steps + 1.0 / x, x + 1.0);
    }
    x.ln() - 0.5 / x - SERIES.iter().rev().fold(0.0, |sum, term| (sum + term) / (x * x)) - steps
}

/// The quantile of the normal distribution: a rough estimate, refined by Halley's method.
fn ndtri(p: f64) -> f64 {
    match p {
        0.0 => f64::NEG_INFINITY,
        0.5 => 0.0,
        _ if p > 0.5 => -ndtri(1.0 - p),
        _ => {
            let t = (-2.0 * p.ln()).sqrt();
            (0..3).fold((2.30753 + 0.27061 * t) / (1.0 + (0.99229 + 0.04481 * t) * t) - t, |x, _| {
                let step = (0.5 * libm::erfc(-x * FRAC_1_SQRT_2) - p) * TAU.sqrt() / (-0.5 * x * x).exp();
                x - step / (1.0 + 0.5 * x * step)
            })
        }
    }
}

pub(crate) fn unary(call: &Call) -> Result<Tensor> {
    let function: fn(f64) -> f64 = match call.op() {
        Op::Digamma => digamma,
        Op::Ndtri => ndtri,
        _ => |x| ndtri(0.5 + 0.5 * x) * FRAC_1_SQRT_2,
    };
    let x = &call.inputs[0];
    call.charge(x.count(), 128)?;
    call.float_tensor(x.dtype(), x.shape(), call.floats(0)?.into_iter().map(function).collect())
}

pub(crate) fn next_after(call: &Call) -> Result<Tensor> {
    match call.inputs[0].dtype() {
        DType::F32 => Loop::binary(|x, y| Some(libm::nextafterf(x, y))),
        _ => Loop::binary(|x, y| Some(libm::nextafter(x, y))),
    }
    .apply_to_inputs(call)
}
