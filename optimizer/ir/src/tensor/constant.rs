//! A tensor as a model stores it.

use std::{
    iter,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use grapline_proto::{LazyBytes, Piece};

use super::{DType, Dims, Tensor, TensorError, element_count, encoding};

/// A stored tensor. Its dtype and shape are decoded eagerly, and its values on demand.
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
    /// Computed when it is written. The bytes are cached if a rule asks for them earlier.
    Deferred(Arc<dyn LazyBytes>, Arc<OnceLock<Bytes>>),
}

impl Constant {
    /// Reads the header of a `TensorProto`; `None` if it is damaged, or its dtype is unknown.
    pub fn parse(proto: Bytes) -> Option<Self> {
        let (dtype, shape) = encoding::header(&proto)?;
        Some(Self { dtype, shape, stored: Stored::Encoded(proto) })
    }

    /// A tensor of this shape, filled with the single value in `element`.
    pub fn filled(shape: &[usize], element: &Tensor) -> Result<Self, TensorError> {
        element_count(shape).ok_or(TensorError::TooLarge)?;
        Ok(Self { dtype: element.dtype(), shape: shape.into(), stored: Stored::Values(element.reshaped(&[1])?) })
    }

    /// A tensor whose bytes are computed as they are written. `None` for a size mismatch, or under 2 elements.
    pub fn deferred(dtype: DType, shape: &[usize], recipe: Arc<dyn LazyBytes>) -> Option<Self> {
        let fits = element_count(shape).filter(|&count| count > 1)?.checked_mul(dtype.size()?)? == recipe.size();
        fits.then(|| Self { dtype, shape: shape.into(), stored: Stored::Deferred(recipe, Arc::default()) })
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
            Stored::Deferred(recipe, _) => recipe.size(),
        }
    }

    /// Whether it is stored in `tensor_content`, not in a typed list such as `float_val`.
    pub fn has_raw_bytes(&self) -> bool {
        match &self.stored {
            Stored::Encoded(proto) => encoding::has_content(proto),
            Stored::Values(values) => values.count() > 1 && values.bytes().is_some(),
            Stored::Deferred(..) => true,
        }
    }

    /// The stored elements as a vector. The last one repeats to fill the shape. Empty only if the tensor is.
    pub fn leading_values(&self) -> Result<Tensor, TensorError> {
        match &self.stored {
            Stored::Encoded(proto) => encoding::leading_values(proto, self.dtype, self.count(), usize::MAX),
            Stored::Values(values) if self.count() == 0 => padded(values, &[0], 0),
            Stored::Values(values) => values.reshaped(&[values.count()]),
            Stored::Deferred(recipe, bytes) => {
                let bytes = bytes.get_or_init(|| Piece::Deferred(recipe.clone()).into_bytes());
                Tensor::from_bytes(self.dtype, &[self.count()], bytes.clone())
            }
        }
    }

    /// The first `count` elements, or all if there are fewer. The others are not read, nor computed.
    pub fn head(&self, count: usize) -> Result<Tensor, TensorError> {
        let count = count.min(self.count());
        let leading = match &self.stored {
            Stored::Encoded(proto) => encoding::leading_values(proto, self.dtype, self.count(), count)?,
            Stored::Values(_) => self.leading_values()?,
            Stored::Deferred(recipe, _) => {
                let mut bytes = vec![0; recipe.size() / self.count() * count];
                Piece::Deferred(recipe.clone()).fill(0, &mut bytes);
                return Tensor::from_bytes(self.dtype, &[count], bytes.into());
            }
        };
        if leading.count() == count { Ok(leading) } else { padded(&leading, &[count], count) }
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
        let (head, payload) = self.encode_lazily();
        (head, payload.into_bytes())
    }

    pub(crate) fn encode_lazily(&self) -> (Vec<u8>, Piece) {
        let (head, payload) = match &self.stored {
            Stored::Encoded(proto) => (Vec::new(), proto.clone()),
            Stored::Values(values) => encoding::encode(&self.shape, values),
            Stored::Deferred(recipe, _) => {
                let head = encoding::head_of_content(self.dtype, &self.shape, recipe.size());
                return (head, Piece::Deferred(recipe.clone()));
            }
        };
        (head, Piece::Ready(payload))
    }
}

/// `values`, truncated or padded with its last element to `count` elements.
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
    /// A large splat is stored as one value. Small ones are stored in full, which more consumers accept.
    fn from(tensor: Tensor) -> Self {
        const MIN_SPLAT_SIZE: usize = 4096;
        let (dtype, shape) = (tensor.dtype(), tensor.shape().into());
        let element = if tensor.byte_size() >= MIN_SPLAT_SIZE { tensor.splat() } else { None };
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
