//! Conversions between dtypes.

use grapline_ir::{Bool, DType, Element, Tensor};
use half::{bf16, f16, slice::HalfFloatSliceExt};

use super::{
    Loop,
    complex::{as_parts, part_type, retyped},
};
use crate::{
    Call, EvalError, Mode,
    buffer::RawBytes,
    call::dims,
    error::{NO_DTYPE, Result, require_shapes},
    number::{Float, FloatFormat, Real, with_type},
    view::View,
};

pub(crate) fn cast(call: &Call) -> Result<Tensor> {
    let (x, dtype) = (&call.inputs[0], call.dtype("DstT")?);
    if x.dtype() == dtype {
        return Ok(x.clone());
    }
    let convert = |x: &Tensor| converted(call, x, part_type(dtype));
    match (x.dtype().is_complex(), dtype.is_complex()) {
        (false, false) if call.flag("Truncate")? => convert(&truncated(call, x, dtype)?),
        (false, false) => convert(x),
        _ if call.flag("Truncate")? => Err(EvalError::Unsupported("truncating with complex numbers")),
        (true, true) => retyped(&convert(&as_parts(x)?)?, dtype, x.shape()),
        (true, false) if dtype == DType::Bool => Err(NO_DTYPE),
        (true, false) => {
            let parts = as_parts(x)?;
            convert(&call.pick(&parts, &View::of(parts.shape()).narrowed(x.rank(), 0, 1), x.shape())?)
        }
        (false, true) => {
            let mut parts = call.zeros(part_type(dtype), &[x.count(), 2])?;
            parts.write(&View::of(&[x.count(), 2]).narrowed(1, 0, 1), &convert(x)?);
            retyped(&parts.finish()?, dtype, x.shape())
        }
    }
}

/// Clears the mantissa bits that `dtype` cannot hold.
pub(crate) fn truncated(call: &Call, x: &Tensor, dtype: DType) -> Result<Tensor> {
    let (Ok(from), Ok(to)) = (FloatFormat::of(x.dtype()), FloatFormat::of(dtype)) else { return Ok(x.clone()) };
    let mask = !((to.epsilon / from.epsilon) as u64).saturating_sub(1);
    let function = match x.dtype() {
        // TensorFlow ignores `Truncate` for this pair of dtypes.
        DType::F64 if dtype == DType::BF16 => return Ok(x.clone()),
        DType::F64 => Loop::unary(move |x: f64| Some(if x.is_nan() { x } else { f64::from_bits(x.to_bits() & mask) })),
        DType::F32 => {
            Loop::unary(move |x: f32| Some(if x.is_nan() { x } else { f32::from_bits(x.to_bits() & mask as u32) }))
        }
        _ => return Ok(x.clone()),
    };
    function.apply(call, &[x], x.dtype())
}

/// Casts between real and boolean dtypes.
pub(crate) fn converted(call: &Call, x: &Tensor, dtype: DType) -> Result<Tensor> {
    if x.dtype() == dtype {
        return Ok(x.clone());
    }
    match conversion(x.dtype(), dtype)?.apply(call, &[x], dtype) {
        Err(EvalError::Undefined(_)) if call.mode == Mode::Run => converted(call, &wrapped(call, x, dtype)?, dtype),
        result => result,
    }
}

/// Converts floats to `int64` as x86 does in a cast to `dtype`: a value out of range becomes the minimum integer.
fn wrapped(call: &Call, x: &Tensor, dtype: DType) -> Result<Tensor> {
    let min = if matches!(dtype, DType::U32 | DType::I64 | DType::U64) { i64::MIN } else { i32::MIN.into() };
    let function = Loop::unary(move |x: f64| match x {
        _ if fits(x, min as f64, !min as f64) => Some(x as i64),
        _ if dtype == DType::U64 && fits(x, 0.0, u64::MAX as f64) => Some(x as u64 as i64),
        _ => Some(min),
    });
    function.apply(call, &[&converted(call, x, DType::F64)?], DType::I64)
}

pub(crate) fn conversion(from: DType, to: DType) -> Result<Loop> {
    Ok(match (from, to) {
        (DType::F16, DType::F32) => in_batches(|halves: &[f16], floats| halves.convert_to_f32_slice(floats)),
        (DType::F32, DType::F16) => in_batches(|floats, halves: &mut [f16]| halves.convert_from_f32_slice(floats)),
        // These three operate on bits, so denormals are not flushed.
        (DType::BF16, DType::F32) => Loop::unary(|x: bf16| Some(x.to_f32())),
        (DType::F32, DType::BF16) => Loop::unary(|x: f32| Some(bf16::from_f32(x))),
        (DType::BF16, DType::Bool) => Loop::unary(|x: bf16| Some(Bool::from(x.to_bits() << 1 != 0))),
        (DType::Bool, _) => conversion_from::<Bool>(to)?,
        _ => with_type!(from, T in reals => conversion_from::<T>(to)?),
    })
}

fn conversion_from<S: Castable>(to: DType) -> Result<Loop> {
    let function = match to {
        DType::Bool => Loop::unary(|x: S| Bool::from_value(x.value())),
        _ => with_type!(to, T in reals => Loop::unary(|x: S| T::from_value(x.value()))),
    };
    Ok(function.declining("a float does not fit the integer dtype"))
}

/// The CPU converts several `float16` values at once, but only from aligned memory.
fn in_batches<S: Element, T: Element>(convert: fn(&[S], &mut [T])) -> Loop {
    const BATCH: usize = 256;
    Loop::new(move |runs, out| {
        let (mut sources, mut results) = ([S::zeroed(); BATCH], [T::zeroed(); BATCH]);
        for (run, out) in runs[0].chunks(BATCH * size_of::<S>()).zip(out.chunks_mut(BATCH * size_of::<T>())) {
            let count = run.len() / size_of::<S>();
            bytemuck::cast_slice_mut(&mut sources[..count]).copy_from_slice(run);
            convert(&sources[..count], &mut results[..count]);
            out.copy_from_slice(bytemuck::cast_slice(&results[..count]));
        }
        true
    })
}

/// Holds any element losslessly.
enum Value {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

trait Castable: Element {
    fn value(self) -> Value;
    fn from_value(value: Value) -> Option<Self>;
}

impl Castable for Bool {
    #[inline]
    fn value(self) -> Value {
        Value::Signed(self.get().into())
    }

    #[inline]
    fn from_value(value: Value) -> Option<Self> {
        Some(Self::from(!matches!(value, Value::Signed(0) | Value::Unsigned(0) | Value::Float(0.0))))
    }
}

macro_rules! castable {
    ($kind:ident $($T:ty),* => |$x:ident| $value:expr, $from_integer:expr, $from_float:expr) => {$(
        impl Castable for $T {
            #[inline]
            fn value(self) -> Value {
                let $x = self;
                Value::$kind($value)
            }

            #[inline]
            fn from_value(value: Value) -> Option<Self> {
                match value {
                    Value::Signed($x) => Some($from_integer),
                    Value::Unsigned($x) => Some($from_integer),
                    Value::Float($x) => $from_float,
                }
            }
        }
    )*};
}

castable!(Signed i8, i16, i32, i64 => |x| x as _, x as _, fits(x, Self::MIN as _, Self::MAX as _).then_some(x as _));
castable!(Unsigned u8, u16, u32, u64 => |x| x as _, x as _, fits(x, 0.0, Self::MAX as _).then_some(x as _));
castable!(Float f16, bf16, f32, f64 => |x| x.double(), Self::narrow(x as <Self as Real>::Wide), Some(Self::from_double(x)));

/// Whether the integer part of `x` is within the bounds.
#[inline]
fn fits(x: f64, min: f64, max: f64) -> bool {
    (x > min - 1.0 || x == min) && x < max + 1.0
}

pub(crate) fn bitcast(call: &Call) -> Result<Tensor> {
    let (x, dtype) = (&call.inputs[0], call.dtype("type")?);
    let (from, to) = (x.width(), dtype.size().ok_or(NO_DTYPE)?);
    let shape = if from < to {
        require_shapes(x.shape().last() == Some(&(to / from)))?;
        x.shape()[..x.rank() - 1].into()
    } else {
        dims(&[x.shape(), &[from / to][..usize::from(from > to)]])
    };
    retyped(x, dtype, &shape)
}
