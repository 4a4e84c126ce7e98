//! Tensors of any numeric dtype, to and from plain numbers.

use bytemuck::Pod;
use grapline_eval::{Limits, evaluate};
use grapline_ir::{DType, Op, Operation, Tensor};

/// A small seeded generator, SplitMix64. Its sequence is part of what `--seed` means.
#[derive(Debug, Clone)]
pub(crate) struct Random(u64);

impl Random {
    /// Each `purpose` gets its own sequence.
    pub fn new(seed: u64, purpose: &str) -> Self {
        let mut random = Self(seed);
        purpose.bytes().for_each(|byte| random.0 = random.next() ^ u64::from(byte));
        random
    }

    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// A number strictly between `low` and `high`.
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * ((self.next() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound.max(1) as u64) as usize
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }
}

/// The plain dtype that a quantized or complex one is stored as.
pub(crate) fn storage_dtype(dtype: DType) -> DType {
    match dtype {
        DType::QI8 => DType::I8,
        DType::QU8 => DType::U8,
        DType::QI16 => DType::I16,
        DType::QU16 => DType::U16,
        DType::QI32 => DType::I32,
        DType::Complex64 => DType::F32,
        DType::Complex128 => DType::F64,
        other => other,
    }
}

/// The same bytes as another dtype.
pub(crate) fn retyped(tensor: &Tensor, dtype: DType, shape: &[usize]) -> Option<Tensor> {
    Tensor::from_bytes(dtype, shape, tensor.bytes()?.clone()).ok()
}

pub(crate) fn cast(tensor: &Tensor, dtype: DType) -> Option<Tensor> {
    if tensor.dtype() == dtype {
        return Some(tensor.clone());
    } else if dtype.is_quantized() {
        return retyped(&cast(tensor, storage_dtype(dtype))?, dtype, tensor.shape());
    }
    let operation = Operation::new(Op::Cast).with("SrcT", tensor.dtype()).with("DstT", dtype);
    let limits = Limits { max_bytes: isize::MAX as usize, max_work: u64::MAX };
    evaluate(&operation, std::slice::from_ref(tensor), limits).ok()?.pop()
}

/// A complex element is two numbers.
pub(crate) fn to_numbers(tensor: &Tensor) -> Option<Vec<f64>> {
    let dtype = storage_dtype(tensor.dtype());
    let flat = retyped(tensor, dtype, &[tensor.byte_size() / dtype.size()?])?;
    flat.to_floats().or_else(|| cast(&flat, DType::F64)?.to_floats())
}

/// One of the numbers that [`to_numbers`] gives, or NaN for strings.
#[inline]
pub(crate) fn number_at(tensor: &Tensor, at: usize) -> f64 {
    fn read<T: Pod>(tensor: &Tensor, at: usize) -> T {
        tensor
            .bytes()
            .map_or(T::zeroed(), |bytes| bytemuck::pod_read_unaligned(&bytes[at * size_of::<T>()..][..size_of::<T>()]))
    }
    match storage_dtype(tensor.dtype()) {
        DType::F32 => read::<f32>(tensor, at).into(),
        DType::F64 => read(tensor, at),
        DType::F16 => read::<half::f16>(tensor, at).into(),
        DType::BF16 => read::<half::bf16>(tensor, at).into(),
        DType::I8 => read::<i8>(tensor, at).into(),
        DType::I16 => read::<i16>(tensor, at).into(),
        DType::I32 => read::<i32>(tensor, at).into(),
        DType::I64 => read::<i64>(tensor, at) as f64,
        DType::Bool | DType::U8 => read::<u8>(tensor, at).into(),
        DType::U16 => read::<u16>(tensor, at).into(),
        DType::U32 => read::<u32>(tensor, at).into(),
        DType::U64 => read::<u64>(tensor, at) as f64,
        _ => f64::NAN,
    }
}

/// How many numbers [`to_numbers`] gives.
pub(crate) fn number_count(tensor: &Tensor) -> usize {
    tensor.count() * (1 + usize::from(tensor.dtype().is_complex()))
}

/// The least and the greatest value of an integer dtype that an `f64` can hold.
pub(crate) fn integer_range(dtype: DType) -> (f64, f64) {
    let (dtype, bits) = (storage_dtype(dtype), 8 * dtype.size().unwrap_or(1) as i32);
    let bound = 2f64.powi(if dtype == DType::Bool { 1 } else { bits - i32::from(dtype.is_signed_integer()) });
    (if dtype.is_signed_integer() { -bound } else { 0.0 }, bound.next_down().floor())
}

/// The gap between 1 and the next number. 0 for a dtype that does not round.
pub(crate) fn epsilon(dtype: DType) -> f64 {
    match storage_dtype(dtype) {
        DType::F64 => f64::EPSILON,
        DType::F32 => f32::EPSILON.into(),
        DType::F16 => half::f16::EPSILON.into(),
        DType::BF16 => half::bf16::EPSILON.into(),
        _ => 0.0,
    }
}

/// The reverse of [`to_numbers`].
pub(crate) fn from_numbers(dtype: DType, shape: &[usize], numbers: Vec<f64>) -> Option<Tensor> {
    retyped(&cast(&Tensor::vector(numbers), storage_dtype(dtype))?, dtype, shape)
}

/// False for a resource or a variant, whose tensors cannot be fed or compared.
pub(crate) fn has_elements(dtype: DType) -> bool {
    dtype.size().is_some() || dtype == DType::String
}

pub(crate) fn is_inexact(dtype: DType) -> bool {
    dtype.is_float() || dtype.is_complex()
}

/// Whether the tensor has a number that `is_wanted` accepts. A string counts as its length.
pub(crate) fn has_number(tensor: &Tensor, is_wanted: impl Fn(f64) -> bool) -> bool {
    match tensor.strings() {
        Some(strings) => strings.iter().any(|string| is_wanted(string.len() as f64)),
        None if let Some(floats) = tensor.elements::<f32>() => floats.iter().any(|&it| is_wanted(it.into())),
        None => (0..number_count(tensor)).any(|at| is_wanted(number_at(tensor, at))),
    }
}

/// Zeros, infinities and NaNs are what many different computations give.
pub(crate) fn is_informative(tensor: &Tensor) -> bool {
    has_number(tensor, |number| number.is_finite() && number != 0.0)
}
