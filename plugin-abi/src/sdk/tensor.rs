//! Constant tensors, and what the host knows of other tensors.

use std::borrow::Cow;

use super::wire;

// The first two are also the fields of `TensorProperties`.
const DTYPE: u64 = 1;
const SHAPE: u64 = 2;
const PROPERTIES_VALUE: u64 = 3;
const CONTENT: u64 = 4;
const FLOAT_VALUES: u64 = 5;
const INT_VALUES: u64 = 7;
const INT64_VALUES: u64 = 10;

const SHAPE_DIM: u64 = 2;
const SHAPE_UNKNOWN_RANK: u64 = 3;
const DIM_SIZE: u64 = 1;

/// A value of TensorFlow's `DataType` enum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct DType(pub i32);

impl DType {
    pub const FLOAT: Self = Self(1);
    pub const DOUBLE: Self = Self(2);
    pub const INT32: Self = Self(3);
    pub const STRING: Self = Self(7);
    pub const INT64: Self = Self(9);
    pub const BOOL: Self = Self(10);
    pub const BFLOAT16: Self = Self(14);
    pub const HALF: Self = Self(19);
}

/// A `TensorProto`.
#[derive(Debug, Clone)]
pub struct Tensor<'a>(pub(super) Cow<'a, [u8]>);

impl Tensor<'_> {
    /// `content` has every element, row-major and little-endian.
    pub fn new(dtype: DType, dims: &[i64], content: &[u8]) -> Self {
        let dims = dims.iter().flat_map(|&size| wire::bytes_field(SHAPE_DIM, &wire::int_field(DIM_SIZE, size)));
        let shape = wire::bytes_field(SHAPE, &dims.collect::<Vec<_>>());
        Self([wire::int_field(DTYPE, dtype.0.into()), shape, wire::bytes_field(CONTENT, content)].concat().into())
    }

    pub fn dtype(&self) -> DType {
        dtype_of(&self.0)
    }

    pub fn dims(&self) -> Vec<i64> {
        dims_of(&self.0).unwrap_or_default()
    }

    /// Every element of an `INT32` or `INT64` tensor.
    pub fn ints(&self) -> Option<Vec<i64>> {
        match self.dtype() {
            DType::INT32 => self.elements(|bytes| i32::from_le_bytes(bytes).into(), wire::ints(&self.0, INT_VALUES)),
            DType::INT64 => self.elements(i64::from_le_bytes, wire::ints(&self.0, INT64_VALUES)),
            _ => None,
        }
    }

    /// Every element of a `FLOAT` tensor.
    pub fn floats(&self) -> Option<Vec<f32>> {
        (self.dtype() == DType::FLOAT)
            .then(|| self.elements(f32::from_le_bytes, wire::floats(&self.0, FLOAT_VALUES)))?
    }

    fn elements<T: Copy + Default, const SIZE: usize>(
        &self,
        from_bytes: fn([u8; SIZE]) -> T,
        listed: impl Iterator<Item = T>,
    ) -> Option<Vec<T>> {
        let count = self.dims().into_iter().try_fold(1usize, |count, size| count.checked_mul(size.try_into().ok()?))?;
        if let Some(content @ [_, ..]) = wire::last(&self.0, CONTENT) {
            let elements = content.as_chunks().0.iter().map(|&bytes| from_bytes(bytes));
            return (count.checked_mul(SIZE)? == content.len()).then(|| elements.collect());
        }
        // A short list is padded with its last value.
        let mut elements: Vec<T> = listed.collect();
        elements.try_reserve_exact(count.saturating_sub(elements.len())).ok()?;
        elements.resize(count, elements.last().copied().unwrap_or_default());
        Some(elements)
    }
}

/// What shape inference knows of an input or an output.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TensorInfo {
    pub dtype: DType,
    /// `None` for an unknown rank. A negative size is unknown; below -1, equal numbers stand for equal sizes.
    pub dims: Option<Vec<i64>>,
    pub value: Option<Tensor<'static>>,
}

impl TensorInfo {
    pub(super) fn decode(properties: &[u8]) -> Self {
        let value = wire::last(properties, PROPERTIES_VALUE).map(|proto| Tensor(proto.to_vec().into()));
        Self { dtype: dtype_of(properties), dims: dims_of(properties), value }
    }
}

fn dtype_of(message: &[u8]) -> DType {
    DType(wire::ints(message, DTYPE).last().unwrap_or(0) as i32)
}

fn dims_of(message: &[u8]) -> Option<Vec<i64>> {
    let shape = wire::last(message, SHAPE).unwrap_or_default();
    let sizes = wire::all(shape, SHAPE_DIM).map(|dim| wire::ints(dim, DIM_SIZE).last().unwrap_or(0));
    wire::ints(shape, SHAPE_UNKNOWN_RANK).all(|flag| flag == 0).then(|| sizes.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_and_short_lists_give_every_element() {
        let tensor = Tensor::new(DType::INT32, &[2], &[1, 0, 0, 0, 255, 255, 255, 255]);
        assert_eq!((tensor.dims(), tensor.ints(), tensor.floats()), (vec![2], Some(vec![1, -1]), None));
        assert_eq!(Tensor::new(DType::INT32, &[2], &[1, 0, 0, 0]).ints(), None);

        let mut tensor = Tensor::new(DType::FLOAT, &[3], &[]);
        assert_eq!(tensor.floats(), Some(vec![0.0; 3]));
        tensor.0.to_mut().extend([1.0, 2.0].into_iter().flat_map(|value| wire::float_field(FLOAT_VALUES, value)));
        assert_eq!(tensor.floats(), Some(vec![1.0, 2.0, 2.0]));
    }
}
