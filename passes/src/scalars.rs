//! Constants of one value, in any dtype.

use grapline_optimizer::eval::{self, Limits};

use crate::prelude::*;

/// The scalar `value` as a number or a boolean.
pub(crate) fn whole_number(dtype: DType, value: u8) -> Result<Tensor, Miss> {
    let cast = Operation::new(Op::Cast).with("SrcT", DType::U8).with("DstT", dtype);
    let outputs = eval::evaluate(&cast, &[Tensor::scalar(value)], Limits { max_bytes: 1024, max_work: 1024 });
    outputs.ok().and_then(|mut outputs| outputs.pop()).or_miss("its type is not one of numbers")
}

/// A constant of this shape, all of whose elements are `element`.
pub(crate) fn filled(shape: &[usize], element: &Tensor) -> Result<Constant, Miss> {
    const SPELLED_OUT_UP_TO: usize = 256;
    let constant = Constant::filled(shape, element).or_miss("the result is too large")?;
    Ok(constant.to_tensor(SPELLED_OUT_UP_TO).map_or(constant, Constant::from))
}
