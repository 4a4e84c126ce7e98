//! A dense tensor in memory.

use std::{borrow::Cow, sync::Arc};

use bytemuck::{Pod, Zeroable};
use bytes::Bytes;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use super::{DType, Dims, TensorError, element_count};

#[cfg(target_endian = "big")]
compile_error!("tensors share their little-endian bytes with the model file");

/// A boolean as one byte, since a file may hold any byte there.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl Bool {
    #[inline]
    pub fn get(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Bool {
    #[inline]
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

/// The Rust type of a dtype's elements.
pub trait Element: Pod + Send + Sync {
    const DTYPE: DType;
}

macro_rules! elements {
    ($($element:ty => $dtype:ident),*) => {
        $(impl Element for $element {
            const DTYPE: DType = DType::$dtype;
        })*
    };
}

elements! {
    Bool => Bool, f16 => F16, bf16 => BF16, f32 => F32, f64 => F64, Complex32 => Complex64, Complex64 => Complex128,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64
}

/// An immutable row-major tensor, cheap to clone. Equality is bitwise: a NaN equals itself, and 0.0 is not -0.0.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Tensor {
    dtype: DType,
    shape: Dims,
    data: Data,
}

#[derive(Debug, Clone, Eq)]
enum Data {
    /// May be part of the input file, and so unaligned.
    Plain(Bytes),
    Strings(Arc<[Bytes]>),
}

impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            // Clones share their bytes, which need not be read.
            (Self::Plain(a), Self::Plain(b)) => std::ptr::eq(&a[..], &b[..]) || a == b,
            (Self::Strings(a), Self::Strings(b)) => a == b,
            _ => false,
        }
    }
}

impl std::hash::Hash for Data {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        match self {
            Self::Plain(bytes) => bytes.hash(state),
            Self::Strings(strings) => strings.hash(state),
        }
    }
}

struct Owner<T>(Vec<T>);

impl<T: Pod> AsRef<[u8]> for Owner<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Tensor {
    /// # Panics
    /// If there are not as many elements as the shape has.
    pub fn new<T: Element>(shape: &[usize], elements: Vec<T>) -> Self {
        Self::from_words(T::DTYPE, shape, elements).expect("the elements fill the shape")
    }

    pub fn scalar<T: Element>(element: T) -> Self {
        Self::new(&[], vec![element])
    }

    pub fn vector<T: Element>(elements: Vec<T>) -> Self {
        Self::new(&[elements.len()], elements)
    }

    /// A tensor of `int32` or `int64`; `None` for another dtype, or a value that does not fit.
    pub fn from_ints(dtype: DType, shape: &[usize], values: &[i64]) -> Option<Self> {
        match dtype {
            DType::I64 => Self::from_words(dtype, shape, values.to_vec()).ok(),
            DType::I32 => {
                let narrow = values.iter().map(|&value| i32::try_from(value).ok()).collect::<Option<_>>()?;
                Self::from_words(dtype, shape, narrow).ok()
            }
            _ => None,
        }
    }

    /// A tensor whose bytes are those of `words`, which need not be of the element type.
    pub fn from_words<W: Pod + Send>(dtype: DType, shape: &[usize], words: Vec<W>) -> Result<Self, TensorError> {
        Self::from_bytes(dtype, shape, Bytes::from_owner(Owner(words)))
    }

    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: Bytes) -> Result<Self, TensorError> {
        let size = dtype.size().ok_or(TensorError::NoValues(dtype))?;
        if element_count(shape).and_then(|count| count.checked_mul(size)) != Some(bytes.len()) {
            return Err(TensorError::Malformed);
        }
        Ok(Self { dtype, shape: shape.into(), data: Data::Plain(bytes) })
    }

    pub fn from_strings(shape: &[usize], strings: Vec<Bytes>) -> Result<Self, TensorError> {
        if element_count(shape) != Some(strings.len()) {
            return Err(TensorError::Malformed);
        }
        Ok(Self { dtype: DType::String, shape: shape.into(), data: Data::Strings(strings.into()) })
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The size of the data; a string counts one byte more than its length.
    pub fn byte_size(&self) -> usize {
        match &self.data {
            Data::Plain(bytes) => bytes.len(),
            Data::Strings(strings) => strings.iter().map(|string| string.len() + 1).sum(),
        }
    }

    /// The little-endian data of any tensor but one of strings.
    #[inline]
    pub fn bytes(&self) -> Option<&Bytes> {
        match &self.data {
            Data::Plain(bytes) => Some(bytes),
            Data::Strings(_) => None,
        }
    }

    pub fn strings(&self) -> Option<&[Bytes]> {
        match &self.data {
            Data::Plain(_) => None,
            Data::Strings(strings) => Some(strings),
        }
    }

    /// The elements, if they are of type `T`. Unaligned data is copied.
    pub fn elements<T: Element>(&self) -> Option<Cow<'_, [T]>> {
        if self.dtype == T::DTYPE { self.words() } else { None }
    }

    /// The data as words of any type that divides it. Unaligned data is copied.
    pub fn words<W: Pod>(&self) -> Option<Cow<'_, [W]>> {
        let bytes = self.bytes().filter(|bytes| bytes.len() % size_of::<W>() == 0)?;
        Some(match bytemuck::try_cast_slice(bytes) {
            Ok(aligned) => Cow::Borrowed(aligned),
            Err(_) => Cow::Owned(bytes.chunks_exact(size_of::<W>()).map(bytemuck::pod_read_unaligned).collect()),
        })
    }

    /// The elements of an integer tensor, if all fit.
    pub fn to_ints(&self) -> Option<Vec<i64>> {
        fn widened<T: Element + TryInto<i64>>(tensor: &Tensor) -> Option<Vec<i64>> {
            tensor.elements::<T>()?.iter().map(|&element| element.try_into().ok()).collect()
        }
        match self.dtype {
            DType::I8 => widened::<i8>(self),
            DType::I16 => widened::<i16>(self),
            DType::I32 => widened::<i32>(self),
            DType::I64 => widened::<i64>(self),
            DType::U8 => widened::<u8>(self),
            DType::U16 => widened::<u16>(self),
            DType::U32 => widened::<u32>(self),
            DType::U64 => widened::<u64>(self),
            _ => None,
        }
    }

    /// The elements of a real float tensor, exactly.
    pub fn to_floats(&self) -> Option<Vec<f64>> {
        fn widened<T: Element + Into<f64>>(tensor: &Tensor) -> Option<Vec<f64>> {
            Some(tensor.elements::<T>()?.iter().map(|&element| element.into()).collect())
        }
        match self.dtype {
            DType::F16 => widened::<f16>(self),
            DType::BF16 => widened::<bf16>(self),
            DType::F32 => widened::<f32>(self),
            DType::F64 => widened::<f64>(self),
            _ => None,
        }
    }

    /// The same data with another shape.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Self, TensorError> {
        if element_count(shape) != Some(self.count()) {
            return Err(TensorError::Malformed);
        }
        Ok(Self { dtype: self.dtype, shape: shape.into(), data: self.data.clone() })
    }

    /// The value of every element, as a scalar, if there is one element or more and all are bitwise equal.
    pub fn splat(&self) -> Option<Self> {
        let data = match &self.data {
            Data::Plain(bytes) => {
                let size = self.dtype.size().filter(|_| !bytes.is_empty())?;
                (bytes[size..] == bytes[..bytes.len() - size]).then(|| Data::Plain(bytes.slice(..size)))?
            }
            Data::Strings(strings) => {
                let first = strings.first()?;
                strings.iter().all(|string| string == first).then(|| Data::Strings([first.clone()].into()))?
            }
        };
        Some(Self { dtype: self.dtype, shape: Dims::new(), data })
    }
}
