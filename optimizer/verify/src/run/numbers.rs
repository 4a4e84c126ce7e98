//! Tensors of any numeric dtype, to and from plain numbers.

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

/// Counts the elements of an output that are useful for a comparison.
pub(crate) struct Tally {
    pub nans: usize,
    /// All its elements, except the floats that are 0, infinite or NaN.
    pub informative: usize,
}

impl Tally {
    pub fn of(tensor: &Tensor) -> Self {
        let Some(numbers) = is_inexact(tensor.dtype()).then(|| to_numbers(tensor)).flatten() else {
            return Self { nans: 0, informative: tensor.count() };
        };
        let count = |is_one: fn(f64) -> bool| numbers.iter().filter(|&&number| is_one(number)).count();
        Self { nans: count(f64::is_nan), informative: count(|number| number.is_finite() && number != 0.0) }
    }
}
