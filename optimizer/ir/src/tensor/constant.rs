//! A tensor as a model stores it.

use std::iter;

use bytes::Bytes;

use super::{DType, Dims, Tensor, TensorError, element_count, encoding};

/// A stored tensor: its dtype and shape are at hand, and its values are decoded on demand.
///
/// It may store fewer values than its shape has. The last one then repeats, so a few bytes can stand for a tensor
/// that would not fit in memory.
#[derive(Debug, Clone)]
pub struct Constant {
    dtype: DType,
    shape: Dims,
    stored: Stored,
}

#[derive(Debug, Clone)]
enum Stored {
    /// A whole `TensorProto`.
    Encoded(Bytes),
    Values(Tensor),
}

impl Constant {
    /// Reads the header of a `TensorProto`; `None` if it is damaged, or its dtype is unknown.
    pub fn parse(proto: Bytes) -> Option<Self> {
        let (dtype, shape) = encoding::header(&proto)?;
        Some(Self { dtype, shape, stored: Stored::Encoded(proto) })
    }

    /// A tensor of this shape whose every element is the one of `element`.
    pub fn filled(shape: &[usize], element: &Tensor) -> Result<Self, TensorError> {
        element_count(shape).ok_or(TensorError::TooLarge)?;
        Ok(Self { dtype: element.dtype(), shape: shape.into(), stored: Stored::Values(element.reshaped(&[1])?) })
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// About how many bytes it takes in a file.
    pub fn stored_size(&self) -> usize {
        match &self.stored {
            Stored::Encoded(proto) => proto.len(),
            Stored::Values(values) => values.byte_size(),
        }
    }

    /// The leading elements as a vector, the last of which fills the rest. Empty only if the tensor is.
    pub fn leading_values(&self) -> Result<Tensor, TensorError> {
        match &self.stored {
            Stored::Encoded(proto) => encoding::leading_values(proto, self.dtype, self.count()),
            Stored::Values(values) if self.count() == 0 => padded(values, &[0], 0),
            Stored::Values(values) => values.reshaped(&[values.count()]),
        }
    }

    /// Every element. Fails, before allocating, if repeating the last value would take more than `max_bytes`.
    pub fn to_tensor(&self, max_bytes: usize) -> Result<Tensor, TensorError> {
        let leading = self.leading_values()?;
        if leading.count() == self.count() {
            return leading.reshaped(&self.shape);
        }
        let element_size = match leading.strings() {
            Some(strings) => size_of::<Bytes>() + strings.last().map_or(0, Bytes::len),
            None => leading.byte_size() / leading.count(),
        };
        if self.count().saturating_mul(element_size) > max_bytes {
            return Err(TensorError::TooLarge);
        }
        padded(&leading, &self.shape, self.count())
    }

    /// The value of every element, as a scalar, if there is one element or more and all are bitwise equal.
    pub fn splat(&self) -> Option<Tensor> {
        self.leading_values().ok()?.splat()
    }

    /// The `TensorProto`, as a head and a payload that is shared rather than copied.
    pub fn encode(&self) -> (Vec<u8>, Bytes) {
        match &self.stored {
            Stored::Encoded(proto) => (Vec::new(), proto.clone()),
            Stored::Values(values) => encoding::encode(&self.shape, values),
        }
    }
}

/// The first `count` elements of `values` followed by its last one without end.
fn padded(values: &Tensor, shape: &[usize], count: usize) -> Result<Tensor, TensorError> {
    if let Some(strings) = values.strings() {
        let endless = strings.iter().chain(strings.last().into_iter().flat_map(iter::repeat));
        return Tensor::from_strings(shape, endless.take(count).cloned().collect());
    }
    let (Some(bytes), Some(size)) = (values.bytes(), values.dtype().size()) else {
        return Err(TensorError::NoValues(values.dtype()));
    };
    let mut all = bytes[bytes.len().saturating_sub(size)..].repeat(count);
    let given = bytes.len().min(all.len());
    all[..given].copy_from_slice(&bytes[..given]);
    Tensor::from_bytes(values.dtype(), shape, all.into())
}

impl From<Tensor> for Constant {
    /// A large tensor of one value is stored as that value. Small ones are spelled out, which more readers accept.
    fn from(tensor: Tensor) -> Self {
        const COMPRESSED_FROM: usize = 4096;
        let (dtype, shape) = (tensor.dtype(), tensor.shape().into());
        let element = if tensor.byte_size() >= COMPRESSED_FROM { tensor.splat() } else { None };
        Self { dtype, shape, stored: Stored::Values(element.unwrap_or(tensor)) }
    }
}

impl PartialEq for Constant {
    /// Whether both are known to hold the same bits, however each is encoded.
    fn eq(&self, other: &Self) -> bool {
        if (self.dtype, &self.shape) != (other.dtype, &other.shape) {
            return false;
        }
        match (self.leading_values(), other.leading_values(), &self.stored, &other.stored) {
            (Ok(a), Ok(b), ..) if a.count() == b.count() => a == b,
            (Ok(a), Ok(b), ..) => {
                let count = a.count().max(b.count());
                padded(&a, &[count], count) == padded(&b, &[count], count)
            }
            (.., Stored::Encoded(a), Stored::Encoded(b)) => a == b,
            _ => false,
        }
    }
}
