//! `TensorProto`, in each of its encodings.

use bytes::Bytes;
use grapline_proto::wire::{self, Payload, WireError};
use smallvec::SmallVec;

use super::{DType, Dims, Tensor, TensorError, element_count};

const DTYPE: u32 = 1;
const SHAPE: u32 = 2;
const CONTENT: u32 = 4;
const SHAPE_DIM: u32 = 2;
const SHAPE_UNKNOWN_RANK: u32 = 3;
const DIM_SIZE: u32 = 1;

/// How the typed list of a dtype holds its values.
#[derive(Clone, Copy, PartialEq)]
enum ListEncoding {
    /// The little-endian bytes themselves.
    Raw,
    /// One varint per element, truncated to the element's size.
    Varints,
    Strings,
}

/// The field number and form of a dtype's typed list.
fn typed_list(dtype: DType) -> Option<(u32, ListEncoding)> {
    use DType::*;
    Some(match dtype {
        F32 => (5, ListEncoding::Raw),
        F64 => (6, ListEncoding::Raw),
        I8 | I16 | I32 | U8 | U16 | QI8 | QU8 | QI16 | QU16 | QI32 | I4 | U4 | I2 | U2 => (7, ListEncoding::Varints),
        String => (8, ListEncoding::Strings),
        Complex64 => (9, ListEncoding::Raw),
        I64 => (10, ListEncoding::Varints),
        Bool => (11, ListEncoding::Varints),
        Complex128 => (12, ListEncoding::Raw),
        F16 | BF16 => (13, ListEncoding::Varints),
        U32 => (16, ListEncoding::Varints),
        U64 => (17, ListEncoding::Varints),
        F8E5M2 | F8E4M3Fn | F8E4M3Fnuz | F8E4M3B11Fnuz | F8E5M2Fnuz | F4E2M1Fn => (18, ListEncoding::Raw),
        Resource | Variant => return None,
    })
}

impl From<WireError> for TensorError {
    fn from(_: WireError) -> Self {
        Self::Malformed
    }
}

pub(super) fn header(proto: &[u8]) -> Option<(DType, Dims)> {
    let (mut dtype, mut dims, mut is_unranked) = (None, Dims::new(), false);
    for field in wire::fields(proto) {
        let field = field.ok()?;
        match field.number {
            DTYPE => dtype = DType::from_number(field.varint().ok()? as i32),
            SHAPE => {
                for field in wire::fields(field.bytes().ok()?) {
                    let field = field.ok()?;
                    match field.number {
                        SHAPE_DIM => dims.push(size_of_dim(field.bytes().ok()?)?),
                        SHAPE_UNKNOWN_RANK => is_unranked = field.varint().ok()? != 0,
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    (!is_unranked && element_count(&dims).is_some()).then_some((dtype?, dims))
}

fn size_of_dim(dim: &[u8]) -> Option<usize> {
    let last = |size, field: Result<wire::Field, _>| match field? {
        field if field.number == DIM_SIZE => field.varint(),
        _ => Ok(size),
    };
    usize::try_from(wire::fields(dim).try_fold(0, last).ok()? as i64).ok()
}

pub(super) fn has_content(proto: &[u8]) -> bool {
    wire::fields(proto).flatten().any(|field| field.number == CONTENT && field.bytes().is_ok_and(|it| !it.is_empty()))
}

/// The stored values of a tensor of `count` elements, as a vector of 1 to `count` values, or empty if `count` is 0.
/// Values after the first `wanted` may be omitted.
pub(super) fn leading_values(proto: &Bytes, dtype: DType, count: usize, wanted: usize) -> Result<Tensor, TensorError> {
    let (number, list_encoding) = typed_list(dtype).ok_or(TensorError::NoValues(dtype))?;
    let (mut content, mut listed): (&[u8], SmallVec<[Payload; 2]>) = (&[], SmallVec::new());
    for field in wire::fields(proto) {
        let field = field?;
        if field.number == CONTENT {
            content = field.bytes()?;
        } else if field.number == number {
            listed.push(field.payload);
        }
    }
    let Some(size) = dtype.size() else {
        let strings = if content.is_empty() || count == 0 {
            listed_strings(&listed, count.min(wanted))?
        } else {
            packed_strings(content, count)?
        };
        let strings: Vec<_> = strings.into_iter().map(|string| proto.slice_ref(string)).collect();
        return Tensor::from_strings(&[strings.len()], strings);
    };
    if !content.is_empty() && count > 0 {
        return Tensor::from_bytes(dtype, &[count], proto.slice_ref(content));
    }
    let mut bytes = match (list_encoding, listed.as_slice()) {
        // The list of 8-bit floats is a bytes field, of which the last occurrence counts.
        (ListEncoding::Raw, [.., Payload::Delimited(last)]) if listed.len() == 1 || size == 1 => proto.slice_ref(last),
        (ListEncoding::Raw, _) => joined_words(&listed)?.into(),
        _ => narrowed_varints(&listed, dtype, size, wanted)?.into(),
    };
    if bytes.len() % size != 0 {
        return Err(TensorError::Malformed);
    }
    if bytes.is_empty() {
        bytes = vec![0; size].into();
    }
    bytes.truncate(count.saturating_mul(size));
    Tensor::from_bytes(dtype, &[bytes.len() / size], bytes)
}

fn listed_strings<'a>(listed: &[Payload<'a>], count: usize) -> Result<Vec<&'a [u8]>, TensorError> {
    let listed = if listed.is_empty() { &[Payload::Delimited(&[])] } else { listed };
    let string = |payload: &Payload<'a>| match *payload {
        Payload::Delimited(string) => Ok(string),
        _ => Err(TensorError::Malformed),
    };
    listed.iter().take(count).map(string).collect()
}

/// All the lengths come first, then all the bytes.
fn packed_strings(mut content: &[u8], count: usize) -> Result<Vec<&[u8]>, TensorError> {
    let lengths: Vec<u64> = (0..count).map(|_| wire::take_varint(&mut content)).collect::<Result<_, _>>()?;
    let strings: Option<Vec<_>> = lengths.iter().map(|&length| content.split_off(..length as usize)).collect();
    strings.filter(|_| content.is_empty()).ok_or(TensorError::Malformed)
}

fn joined_words(listed: &[Payload]) -> Result<Vec<u8>, TensorError> {
    let mut bytes = Vec::new();
    for payload in listed {
        match payload {
            Payload::Delimited(packed) => bytes.extend_from_slice(packed),
            Payload::Fixed32(word) => bytes.extend(word.to_le_bytes()),
            Payload::Fixed64(word) => bytes.extend(word.to_le_bytes()),
            _ => return Err(TensorError::Malformed),
        }
    }
    Ok(bytes)
}

fn narrowed_varints(listed: &[Payload], dtype: DType, size: usize, wanted: usize) -> Result<Vec<u8>, TensorError> {
    let mut bytes = Vec::new();
    let mut push = |value: u64| {
        let value = if dtype == DType::Bool { u64::from(value != 0) } else { value };
        bytes.extend_from_slice(&value.to_le_bytes()[..size]);
    };
    for payload in listed {
        let mut left = wanted;
        match *payload {
            Payload::Varint(value) => push(value),
            Payload::Delimited(mut packed) => {
                while !packed.is_empty() && left > 0 {
                    push(wire::take_varint(&mut packed)?);
                    left -= 1;
                }
            }
            _ => return Err(TensorError::Malformed),
        }
    }
    Ok(bytes)
}

fn head(dtype: DType, shape: &[usize]) -> Vec<u8> {
    let mut head = Vec::with_capacity(64);
    head.extend([(DTYPE << 3) as u8, dtype.number() as u8]);
    // As protobuf does, a size of 0 is left out.
    let dim_size = |size: usize| if size == 0 { 0 } else { 1 + prost::length_delimiter_len(size) };
    wire::put_header(&mut head, SHAPE, shape.iter().map(|&size| wire::delimited_size(SHAPE_DIM, dim_size(size))).sum());
    for &size in shape {
        wire::put_header(&mut head, SHAPE_DIM, dim_size(size));
        if size > 0 {
            head.push((DIM_SIZE << 3) as u8);
            wire::put_varint(size as u64, &mut head);
        }
    }
    head
}

/// The encoding of a tensor, up to a `tensor_content` payload of `size` bytes.
pub(super) fn head_of_content(dtype: DType, shape: &[usize], size: usize) -> Vec<u8> {
    let mut head = head(dtype, shape);
    wire::put_header(&mut head, CONTENT, size);
    head
}

/// Encodes a tensor of `shape` from all its values, or from the one value that fills it.
pub(super) fn encode(shape: &[usize], values: &Tensor) -> (Vec<u8>, Bytes) {
    let dtype = values.dtype();
    let mut head = head(dtype, shape);
    let (number, list_encoding) = typed_list(dtype).expect("a tensor has plain values or strings");
    match values.bytes() {
        _ if shape.contains(&0) => {}
        None => values.strings().into_iter().flatten().for_each(|text| wire::put_delimited(&mut head, number, text)),
        // Many consumers look for a single value, such as an axis, only in the typed list.
        Some(element) if values.count() == 1 && list_encoding == ListEncoding::Raw => {
            wire::put_delimited(&mut head, number, element);
        }
        Some(element) if values.count() == 1 => {
            let mut varint = Vec::new();
            wire::put_varint(widened(dtype, element), &mut varint);
            wire::put_delimited(&mut head, number, &varint);
        }
        Some(content) => {
            wire::put_header(&mut head, CONTENT, content.len());
            return (head, content.clone());
        }
    }
    (head, Bytes::new())
}

fn widened(dtype: DType, element: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..element.len()].copy_from_slice(element);
    let spare_bits = match dtype {
        DType::I2 | DType::I4 | DType::I8 | DType::QI8 => 56,
        DType::I16 | DType::QI16 => 48,
        DType::I32 | DType::QI32 => 32,
        _ => 0,
    };
    (i64::from_le_bytes(word) << spare_bits >> spare_bits) as u64
}

#[cfg(test)]
mod tests {
    use grapline_proto::pb;
    use prost::Message;

    use super::*;
    use crate::Constant;

    fn decoded(dtype: DType, size: i64, values: pb::TensorProto) -> Result<Tensor, TensorError> {
        let dim = vec![pb::tensor_shape_proto::Dim { size, ..Default::default() }];
        let tensor_shape = Some(pb::TensorShapeProto { dim, unknown_rank: false });
        let proto = pb::TensorProto { dtype: dtype.number(), tensor_shape, ..values };
        Constant::parse(proto.encode_to_vec().into()).unwrap().to_tensor(1024)
    }

    #[test]
    fn a_list_is_padded_or_cut_and_keeps_each_low_byte() {
        let list = |int_val: &[i32]| pb::TensorProto { int_val: int_val.to_vec(), ..Default::default() };
        assert_eq!(decoded(DType::I8, 3, list(&[200, -3])), Ok(Tensor::vector(vec![-56i8, -3, -3])));
        assert_eq!(decoded(DType::I32, 1, list(&[1, 2])), Ok(Tensor::vector(vec![1])));
        assert_eq!(decoded(DType::I32, 2, list(&[])), Ok(Tensor::vector(vec![0, 0])));
        assert_eq!(decoded(DType::I4, 1, list(&[-3])), Tensor::from_words(DType::I4, &[1], vec![-3i8]));
    }

    #[test]
    fn content_must_fit_unless_the_tensor_is_empty() {
        let content = |bytes: &'static [u8]| pb::TensorProto { tensor_content: bytes.into(), ..Default::default() };
        assert_eq!(
            decoded(DType::String, 2, content(b"\x01\x00a")),
            Tensor::from_strings(&[2], vec!["a".into(), "".into()])
        );
        assert_eq!(decoded(DType::String, 0, content(b"a")), Tensor::from_strings(&[0], vec![]));
        assert_eq!(decoded(DType::I16, 2, content(b"abc")), Err(TensorError::Malformed));
    }
}
