//! Constant tensors, and what the host knows of other tensors.

use std::borrow::Cow;

use super::wire;

// The first two are also the fields of `TensorProperties`.
const DTYPE: u64 = 1;
const SHAPE: u64 = 2;
const PROPERTIES_VALUE: u64 = 3;
pub(super) const CONTENT: u64 = 4;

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
    pub const UINT8: Self = Self(4);
    pub const INT16: Self = Self(5);
    pub const INT8: Self = Self(6);
    pub const STRING: Self = Self(7);
    pub const COMPLEX64: Self = Self(8);
    pub const INT64: Self = Self(9);
    pub const BOOL: Self = Self(10);
    pub const QINT8: Self = Self(11);
    pub const QUINT8: Self = Self(12);
    pub const QINT32: Self = Self(13);
    pub const BFLOAT16: Self = Self(14);
    pub const QINT16: Self = Self(15);
    pub const QUINT16: Self = Self(16);
    pub const UINT16: Self = Self(17);
    pub const COMPLEX128: Self = Self(18);
    pub const HALF: Self = Self(19);
    pub const UINT32: Self = Self(22);
    pub const UINT64: Self = Self(23);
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
