//! The cross product of vectors of length 3.

use grapline_ir::{Op, Tensor};

use crate::{
    Call,
    error::{Result, require_shapes},
    index::gather::take,
};

pub(crate) fn cross(call: &Call) -> Result<Tensor> {
    let (a, b) = (&call.inputs[0], &call.inputs[1]);
    require_shapes(a.shape() == b.shape() && a.shape().last() == Some(&3))?;
    let term = |a: &Tensor, b: &Tensor| {
        call.apply(Op::Mul, &[&take(call, a, a.rank() - 1, &[1, 2, 0])?, &take(call, b, b.rank() - 1, &[2, 0, 1])?])
    };
    call.apply(Op::Sub, &[&term(a, b)?, &term(b, a)?])
}
