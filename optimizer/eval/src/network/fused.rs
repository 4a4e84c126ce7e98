//! The `_Fused` ops, computed as the unfused chain of ops.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use grapline_ir::{Op, Operation, Tensor};

use super::{Layout, convolution::convolve, normalization::normalized};
use crate::{
    Call, EvalError,
    elementwise::cast::converted,
    error::{Result, require, require_shapes},
    linalg::gemm::compute_type,
};

pub(crate) fn fused(call: &Call) -> Result<Tensor> {
    const BAD_ARG_COUNT: &str = "the number of arguments does not match fused_ops";
    let output = match call.op() {
        Op::_FusedMatMul => call.nested(&call.operation.clone().with_op(Op::MatMul), &call.inputs[..2])?,
        _ => convolve(call)?,
    };
    let layout = if call.op() == Op::_FusedMatMul { Layout::ChannelsLast } else { Layout::of(call, output.rank())? };
    let wide = |x: &Tensor| converted(call, x, compute_type(output.dtype()));
    let arguments = call.inputs[2..].iter().map(wide).collect::<Result<Vec<_>>>()?;
    let (mut x, mut arguments) = (wide(&output)?, arguments.iter());
    let mut next = || arguments.next().ok_or(EvalError::Invalid(BAD_ARG_COUNT));
    let names = call.operation.strings("fused_ops").unwrap_or_default();
    require(!names.is_empty(), "fused_ops is empty")?;
    for name in names {
        x = match str::from_utf8(name).unwrap_or_default() {
            "BiasAdd" => call.apply(Op::AddV2, &[&x, &layout.per_channel(&x, next()?)?])?,
            "FusedBatchNorm" => {
                normalized(call, layout, &x, [next()?, next()?, next()?, next()?], call.float("epsilon")?)?
            }
            "Add" => {
                let term = next()?;
                require_shapes(term.shape() == x.shape())?;
                call.apply(Op::AddV2, &[&x, term])?
            }
            name => activated(call, name, &x)?,
        };
    }
    require(next().is_err(), BAD_ARG_COUNT)?;
    converted(call, &x, output.dtype())
}

fn activated(call: &Call, name: &str, x: &Tensor) -> Result<Tensor> {
    let by = |op, x: &Tensor, number: f64| call.apply(op, &[x, &converted(call, &Tensor::scalar(number), x.dtype())?]);
    // `x * (1 + curve(argument)) / 2`
    let gelu = |curve: Op, argument: Tensor| {
        call.apply(Op::Mul, &[x, &by(Op::Mul, &by(Op::AddV2, &call.apply(curve, &[&argument])?, 1.0)?, 0.5)?])
    };
    match (name, Op::from_name(name)) {
        (_, Some(op @ (Op::Relu | Op::Relu6 | Op::Elu | Op::Tanh | Op::Sigmoid))) => call.apply(op, &[x]),
        (_, Some(op @ Op::LeakyRelu)) => {
            let operation = Operation::new(op).with("T", x.dtype()).with("alpha", call.float("leakyrelu_alpha")?);
            call.nested(&operation, std::slice::from_ref(x))
        }
        ("GeluExact", _) => gelu(Op::Erf, by(Op::Mul, x, FRAC_1_SQRT_2)?),
        ("GeluApproximate", _) => {
            let cubic = call.apply(Op::AddV2, &[x, &by(Op::Mul, &by(Op::Pow, x, 3.0)?, 0.044_715)?])?;
            gelu(Op::Tanh, by(Op::Mul, &cubic, FRAC_2_SQRT_PI * FRAC_1_SQRT_2)?)
        }
        _ => Err(EvalError::Unsupported("this fused op")),
    }
}
