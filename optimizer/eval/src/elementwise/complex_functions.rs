//! The ops that take complex numbers only when running. They compute in `complex128`, or on the parts.

use grapline_ir::{DType, Op, Tensor};
use num_complex::Complex64;

use super::{
    Loop,
    cast::converted,
    complex::{as_parts, conjugate, part_type, quotient, retyped},
};
use crate::{
    Call,
    buffer::typed,
    error::{NO_DTYPE, Result},
    index::gather::take,
    reduce::reduction,
};

impl Call<'_> {
    /// The elements of a complex or real tensor.
    pub fn complex(&self, x: &Tensor) -> Result<Vec<Complex64>> {
        self.reserve(x.count(), size_of::<Complex64>())?;
        if x.dtype().is_complex() {
            return Ok(typed(&with_precision(self, x, DType::Complex128)?)?.into_owned());
        }
        Ok(typed::<f64>(&converted(self, x, DType::F64)?)?.iter().map(Complex64::from).collect())
    }

    pub fn complex_tensor(&self, dtype: DType, shape: &[usize], values: Vec<Complex64>) -> Result<Tensor> {
        with_precision(self, &Tensor::new(shape, values), dtype)
    }
}

fn with_precision(call: &Call, x: &Tensor, dtype: DType) -> Result<Tensor> {
    retyped(&converted(call, &as_parts(x)?, part_type(dtype))?, dtype, x.shape())
}

fn divided(x: Complex64, y: Complex64) -> Complex64 {
    bytemuck::cast(quotient([x.re, x.im], [y.re, y.im]))
}

/// Far from the imaginary axis, the usual formula divides infinities.
fn tanh(z: Complex64) -> Complex64 {
    if z.re.abs() > 40.0 { z.re.signum().into() } else { z.tanh() }
}

pub(crate) fn unary(call: &Call) -> Result<Tensor> {
    const ONE: Complex64 = Complex64::ONE;
    let function: fn(Complex64) -> Complex64 = match call.op() {
        Op::Exp => Complex64::exp,
        Op::Expm1 => |z| 2.0 * (z / 2.0).exp() * (z / 2.0).sinh(),
        Op::Log => Complex64::ln,
        Op::Log1p => |z| (z + 1.0).ln(),
        Op::Sqrt => Complex64::sqrt,
        Op::Rsqrt => |z| divided(ONE, z.sqrt()),
        Op::Reciprocal | Op::Inv => |z| divided(ONE, z),
        Op::Sin => Complex64::sin,
        Op::Cos => Complex64::cos,
        Op::Tan => |z| -Complex64::I * tanh(Complex64::I * z),
        Op::Sinh => Complex64::sinh,
        Op::Cosh => Complex64::cosh,
        Op::Tanh => tanh,
        Op::Sigmoid => |z| 0.5 + 0.5 * tanh(z / 2.0),
        Op::Sign => |z| if z == Complex64::ZERO { Complex64::ZERO } else { z / z.norm() },
        _ => return Err(NO_DTYPE),
    };
    let x = &call.inputs[0];
    call.charge(x.count(), 64)?;
    call.complex_tensor(x.dtype(), x.shape(), call.complex(x)?.into_iter().map(function).collect())
}

pub(crate) fn binary(call: &Call) -> Result<Tensor> {
    let function: fn(Complex64, Complex64) -> Complex64 = match call.op() {
        Op::Pow => |x, y| if x == Complex64::ZERO && y.re > 0.0 { x } else { x.powc(y) },
        Op::DivNoNan => |x, y| if y == Complex64::ZERO { Complex64::ZERO } else { divided(x, y) },
        Op::MulNoNan => |x, y| if y == Complex64::ZERO { Complex64::ZERO } else { x * y },
        Op::SquaredDifference => |x, y| (x - y).norm_sqr().into(),
        _ => return Err(NO_DTYPE),
    };
    let [x, y] = [0, 1].map(|input| with_precision(call, &call.inputs[input], DType::Complex128));
    let result = Loop::binary(move |x, y| Some(function(x, y))).costly().apply(call, &[&x?, &y?], DType::Complex128)?;
    with_precision(call, &result, call.inputs[0].dtype())
}

pub(crate) fn angle(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    call.charge(x.count(), 32)?;
    call.float_tensor(call.dtype("Tout")?, x.shape(), call.complex(x)?.iter().map(|z| z.arg()).collect())
}

/// The real and the imaginary parts.
fn parts(call: &Call, x: &Tensor) -> Result<[Tensor; 2]> {
    let part = |at| -> Result<Tensor> { Ok(take(call, &as_parts(x)?, x.rank(), &[at])?.reshaped(x.shape())?) };
    Ok([part(0)?, part(1)?])
}

fn from_parts(call: &Call, parts: [Tensor; 2]) -> Result<Tensor> {
    let operation = grapline_ir::Operation::new(Op::Complex).with("T", parts[0].dtype());
    call.nested(&operation.with("Tout", call.inputs[0].dtype()), &parts)
}

pub(crate) fn mean(call: &Call) -> Result<Tensor> {
    let mean = |part| reduction(&Call { inputs: &[part, call.inputs[1].clone()], ..*call });
    let [real, imaginary] = parts(call, &call.inputs[0])?.map(mean);
    from_parts(call, [real?, imaginary?])
}

/// A product of complex matrices is four products of real ones.
pub(crate) fn matmul(call: &Call) -> Result<Tensor> {
    let operand = |input: usize, adjoint| match call.operation.flag(adjoint) {
        Some(true) => parts(call, &conjugate(call, &call.inputs[input])?),
        _ => parts(call, &call.inputs[input]),
    };
    let ([a, b], [c, d], dtype) = (operand(0, "adj_x")?, operand(1, "adj_y")?, call.inputs[0].dtype());
    if call.operation.output_type(0) != Some(dtype) {
        return Err(NO_DTYPE);
    }
    let attrs = if call.op() == Op::BatchMatMulV3 { &["Ta", "Tb", "Tout"][..] } else { &["T"] };
    let real = attrs.iter().fold(call.operation.clone(), |operation, attr| operation.with(attr, part_type(dtype)));
    let product = |x: &Tensor, y: &Tensor| call.nested(&real, &[x.clone(), y.clone()]);
    let real_part = call.apply(Op::Sub, &[&product(&a, &c)?, &product(&b, &d)?])?;
    from_parts(call, [real_part, call.apply(Op::AddV2, &[&product(&a, &d)?, &product(&b, &c)?])?])
}
