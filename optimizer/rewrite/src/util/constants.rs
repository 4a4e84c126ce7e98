//! Builds and matches constants.

use grapline_eval::Limits;
use grapline_ir::{Bool, Constant, DType, Op, Operation, Tensor, Value};

use crate::{Editor, Miss, OrMiss, util::ops};

/// Runs one kernel on tensors that a rule already has. The result may not be much larger than they are.
pub fn compute(operation: &Operation, inputs: &[Tensor]) -> Result<Tensor, Miss> {
    let bytes: usize = inputs.iter().map(Tensor::byte_size).sum();
    let outputs =
        grapline_eval::evaluate(operation, inputs, Limits { max_bytes: 8 * bytes + (1 << 16), max_work: u64::MAX });
    outputs.ok().and_then(|outputs| outputs.into_iter().next()).or_miss("the new constant cannot be computed")
}

/// `value` as a scalar of a numeric or boolean dtype.
pub fn scalar_of(dtype: DType, value: u8) -> Result<Tensor, Miss> {
    let cast = ops::cast(DType::U8, dtype);
    compute(&cast, &[Tensor::scalar(value)]).or_miss("its dtype is not numeric")
}

/// A constant of this shape, all of whose elements are `element`.
pub fn filled(shape: &[usize], element: &Tensor) -> Result<Constant, Miss> {
    const MAX_DENSE_BYTES: usize = 256;
    let constant = Constant::filled(shape, element).or_miss("the result is too large")?;
    Ok(constant.to_tensor(MAX_DENSE_BYTES).map_or(constant, Constant::from))
}

/// An `int32` vector, for axes, permutations and shapes.
pub fn int_vector(values: &[i64]) -> Result<Tensor, Miss> {
    Tensor::from_ints(DType::I32, &[values.len()], values).or_miss("a size does not fit in 32 bits")
}

/// The scalar that every element of `value` equals, whatever its shape.
pub fn uniform(graph: &Editor, value: Value) -> Option<Tensor> {
    let node = &graph[value.node];
    match node.op() {
        _ if !graph.is_pure(value.node) => None,
        Op::ZerosLike | Op::OnesLike => scalar_of(node.dtype("T")?, u8::from(node.op() == Op::OnesLike)).ok(),
        Op::Fill => graph.constant(node.inputs()[1]).ok()?.splat(),
        Op::BroadcastTo => graph.constant(node.inputs()[0]).ok()?.splat(),
        _ => graph.constant(value).ok()?.splat(),
    }
}

/// [`uniform`] as a real number; a boolean is 0 or 1. Integers beyond 2^53 are rounded.
pub fn uniform_number(graph: &Editor, value: Value) -> Option<f64> {
    let element = uniform(graph, value)?;
    let as_bit = || Some(u8::from(element.elements::<Bool>()?[0].get()).into());
    element.to_floats().map(|floats| floats[0]).or_else(|| Some(element.to_ints()?[0] as f64)).or_else(as_bit)
}

/// Whether `value` is a short float constant, all of whose elements are too large to be flushed to zero.
pub fn has_no_zero(graph: &Editor, value: Value) -> bool {
    const MAX_COUNT: usize = 1 << 16;
    let constant = graph.constant(value).ok().filter(|constant| constant.count() <= MAX_COUNT);
    let numbers = constant.and_then(|constant| constant.leading_values().ok()?.to_floats());
    numbers.is_some_and(|numbers| numbers.iter().all(|number| number.abs() >= f64::from(f32::MIN_POSITIVE)))
}

/// Whether it holds real floats, none of them NaN or infinite.
pub fn is_finite(constant: &Constant) -> bool {
    let numbers = constant.leading_values().ok().and_then(|values| values.to_floats());
    numbers.is_some_and(|numbers| numbers.iter().all(|number| number.is_finite()))
}
