//! Scalar arithmetic as TensorFlow does it: integers wrap, 16-bit floats compute in `f32` and round after each step,
//! and a denormal counts as zero, whether it is read or produced.

use std::ops::{Add, Div, Mul, Sub};

use bytemuck::Pod;
use grapline_ir::{DType, Element};
use half::{bf16, f16};

use crate::{
    Mode,
    error::{NO_DTYPE, Result},
};

/// Evaluates `$body` with `$T` as the element type of `$dtype`, or returns `Unsupported` for an unlisted dtype.
macro_rules! with_type {
    ($dtype:expr, $T:ident in floats => $body:expr) => {
        with_type!($dtype, $T, $body, F32 f32, F64 f64, F16 half::f16, BF16 half::bf16)
    };
    ($dtype:expr, $T:ident in integers => $body:expr) => {
        with_type!($dtype, $T, $body, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64)
    };
    ($dtype:expr, $T:ident in reals => $body:expr) => {
        if $dtype.is_float() { with_type!($dtype, $T in floats => $body) } else { with_type!($dtype, $T in integers => $body) }
    };
    ($dtype:expr, $T:ident, $body:expr, $($variant:ident $element:ty),*) => {
        match $dtype {
            $(grapline_ir::DType::$variant => {
                type $T = $element;
                $body
            })*
            _ => return Err($crate::error::NO_DTYPE),
        }
    };
}
pub(crate) use with_type;

/// The elements in `bytes`, which need not be aligned.
#[inline]
pub(crate) fn elements<T: Pod>(bytes: &[u8]) -> impl ExactSizeIterator<Item = T> + Clone {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

/// An integer or a float.
pub(crate) trait Real: Element {
    /// The type that the CPU computes in.
    type Wide: Copy + PartialOrd;
    const LOWEST: Self;
    const HIGHEST: Self;

    fn wide(self) -> Self::Wide;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    fn is_denormal(self) -> bool {
        false
    }

    /// Propagates NaN. Declines to fold if the result depends on the sign of a zero, or is a denormal.
    #[inline]
    fn larger(self, other: Self, mode: Mode) -> Option<Self> {
        self.pick_other_if(self.wide() < other.wide(), other, mode)
    }

    #[inline]
    fn smaller(self, other: Self, mode: Mode) -> Option<Self> {
        self.pick_other_if(other.wide() < self.wide(), other, mode)
    }

    #[inline]
    fn pick_other_if(self, other_wins: bool, other: Self, mode: Mode) -> Option<Self> {
        let other_is_nan = other.wide().partial_cmp(&other.wide()).is_none();
        let winner = if other_wins || other_is_nan { other } else { self };
        let is_tie = self.wide() == other.wide() && bytemuck::bytes_of(&self) != bytemuck::bytes_of(&other);
        mode.accept(winner, !is_tie && !winner.is_denormal())
    }
}

pub(crate) trait Float: Real<Wide: Arithmetic> {
    fn narrow(wide: Self::Wide) -> Self;
    /// Rounds to `Wide` first, as TensorFlow does.
    fn from_double(value: f64) -> Self;

    #[inline]
    fn double(self) -> f64 {
        self.wide().into()
    }

    #[inline]
    fn over(self, other: Self) -> Self {
        Self::narrow(self.wide() / other.wide())
    }
}

pub(crate) trait Arithmetic:
    Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Into<f64>
{
    fn flushed(self) -> Self;
}

macro_rules! integers {
    ($($T:ty),*) => {$(
        impl Real for $T {
            type Wide = Self;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;

            #[inline]
            fn wide(self) -> Self {
                self
            }
            #[inline]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            #[inline]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
            #[inline]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
        }
    )*};
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! floats {
    ($($T:ty: $Wide:ty, $narrow:expr;)*) => {$(
        impl Real for $T {
            type Wide = $Wide;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;

            #[inline]
            fn wide(self) -> $Wide {
                <$Wide>::from(self).flushed()
            }
            #[inline]
            fn plus(self, other: Self) -> Self {
                Self::narrow(self.wide() + other.wide())
            }
            #[inline]
            fn minus(self, other: Self) -> Self {
                Self::narrow(self.wide() - other.wide())
            }
            #[inline]
            fn times(self, other: Self) -> Self {
                Self::narrow(self.wide() * other.wide())
            }
            /// Every `f16` is a normal `f32`.
            #[inline]
            fn is_denormal(self) -> bool {
                <$Wide>::from(self).is_subnormal()
            }
        }

        impl Float for $T {
            #[inline]
            fn narrow(wide: $Wide) -> Self {
                $narrow(wide.flushed())
            }
            #[inline]
            fn from_double(value: f64) -> Self {
                Self::narrow(value as $Wide)
            }
        }
    )*};
}

floats! {
    f16: f32, f16::from_f32;
    bf16: f32, bf16::from_f32;
    f32: f32, f32::from;
    f64: f64, f64::from;
}

macro_rules! arithmetic {
    ($($T:ty),*) => {$(
        impl Arithmetic for $T {
            #[inline]
            fn flushed(self) -> Self {
                if self.abs() < Self::MIN_POSITIVE { Self::copysign(0.0, self) } else { self }
            }
        }
    )*};
}

arithmetic!(f32, f64);

/// A float dtype, for kernels that hold its values in `f64`. Rounding the `f64` result of `+ - * /` gives the same bits
/// as the dtype's own arithmetic.
#[derive(Clone, Copy)]
pub(crate) struct FloatFormat {
    pub dtype: DType,
    /// The gap between 1 and the next number.
    pub epsilon: f64,
    pub largest: f64,
    /// The smallest positive result of arithmetic.
    pub smallest: f64,
    rounding: fn(f64) -> f64,
}

impl FloatFormat {
    pub fn of(dtype: DType) -> Result<Self> {
        if !dtype.is_float() {
            return Err(NO_DTYPE);
        }
        Ok(with_type!(dtype, T in floats => Self {
            dtype,
            epsilon: T::EPSILON.double(),
            largest: T::HIGHEST.double(),
            smallest: if dtype == DType::F16 { f16::MIN_POSITIVE_SUBNORMAL.double() } else { T::MIN_POSITIVE.double() },
            rounding: |value| T::from_double(value).double(),
        }))
    }

    #[inline]
    pub fn round(&self, value: f64) -> f64 {
        (self.rounding)(value)
    }

    pub fn is_16_bit(&self) -> bool {
        matches!(self.dtype, DType::F16 | DType::BF16)
    }
}
