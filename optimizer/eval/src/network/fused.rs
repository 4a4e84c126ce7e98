//! The `_Fused` ops, as the chains of ops that they stand for.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use grapline_ir::{Op, Operation, Tensor};

use super::{Layout, convolution::convolve, normalization::normalized};
use crate::{
    Call, EvalError,
    elementwise::cast::converted,
    error::{Result, require, require_shapes},
    linear::gemm::lane_type,
};

pub(crate) fn fused(call: &Call) -> Result<Tensor> {
    const MISCOUNT: &str = "the arguments do not fit the fused ops";
    let product = match call.op() {
        Op::_FusedMatMul => call.nested(&call.operation.clone().with_op(Op::MatMul), &call.inputs[..2])?,
        _ => convolve(call)?,
    };
    let layout = if call.op() == Op::_FusedMatMul { Layout::ChannelsLast } else { Layout::of(call, product.rank())? };
    let wide = |x: &Tensor| converted(call, x, lane_type(product.dtype()));
    let arguments = call.inputs[2..].iter().map(wide).collect::<Result<Vec<_>>>()?;
    let (mut x, mut arguments) = (wide(&product)?, arguments.iter());
    let mut next = || arguments.next().ok_or(EvalError::Invalid(MISCOUNT));
    let names = call.operation.strings("fused_ops").unwrap_or_default();
    require(!names.is_empty(), "no op is fused")?;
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
    require(next().is_err(), MISCOUNT)?;
    converted(call, &x, product.dtype())
}

fn activated(call: &Call, name: &str, x: &Tensor) -> Result<Tensor> {
    let by = |op, x: &Tensor, number: f64| call.apply(op, &[x, &converted(call, &Tensor::scalar(number), x.dtype())?]);
    // `x` times the mean of 1 and an S-shaped curve.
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
