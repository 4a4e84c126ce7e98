//! The binary encoding, field by field, for code that must keep bytes it does not understand.

use prost::encoding::{self, DecodeContext, WireType};

pub use prost::encoding::encode_varint as put_varint;

/// The most bytes that protobuf's parsers accept in one message.
pub const MAX_MESSAGE_SIZE: usize = i32::MAX as usize;

/// Bytes that are not a protobuf message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("a field runs past the end of the data")]
    Truncated,
    #[error("the bytes are not a protobuf field")]
    Malformed,
    #[error("a field has the wrong type")]
    WrongType,
    #[error("a string is not valid UTF-8")]
    NotUtf8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Payload<'a> {
    Varint(u64),
    Fixed32(u32),
    Fixed64(u64),
    Delimited(&'a [u8]),
    Group,
}

/// One occurrence of a field in a message.
#[derive(Debug, Clone, Copy)]
pub struct Field<'a> {
    pub number: u32,
    pub payload: Payload<'a>,
    /// The whole field, with its key.
    pub raw: &'a [u8],
}

impl<'a> Field<'a> {
    #[inline]
    pub fn bytes(&self) -> Result<&'a [u8], WireError> {
        match self.payload {
            Payload::Delimited(bytes) => Ok(bytes),
            _ => Err(WireError::WrongType),
        }
    }

    #[inline]
    pub fn text(&self) -> Result<&'a str, WireError> {
        str::from_utf8(self.bytes()?).map_err(|_| WireError::NotUtf8)
    }

    #[inline]
    pub fn varint(&self) -> Result<u64, WireError> {
        match self.payload {
            Payload::Varint(value) => Ok(value),
            _ => Err(WireError::WrongType),
        }
    }
}

/// The fields of `message` in order. The first error is the last item.
#[inline]
pub fn fields(message: &[u8]) -> Fields<'_> {
    Fields { rest: message }
}

#[derive(Debug, Clone)]
pub struct Fields<'a> {
    rest: &'a [u8],
}

impl<'a> Iterator for Fields<'a> {
    type Item = Result<Field<'a>, WireError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let field = take_field(&mut self.rest);
        if field.is_err() {
            self.rest = &[];
        }
        Some(field)
    }
}

#[inline]
fn take_field<'a>(rest: &mut &'a [u8]) -> Result<Field<'a>, WireError> {
    let start = *rest;
    let key = u32::try_from(take_varint(rest)?).map_err(|_| WireError::Malformed)?;
    let number = key >> 3;
    let payload = match key & 7 {
        _ if number == 0 => return Err(WireError::Malformed),
        0 => Payload::Varint(take_varint(rest)?),
        1 => Payload::Fixed64(u64::from_le_bytes(take_array(rest)?)),
        2 => {
            let length = usize::try_from(take_varint(rest)?).map_err(|_| WireError::Truncated)?;
            Payload::Delimited(rest.split_off(..length).ok_or(WireError::Truncated)?)
        }
        3 => {
            encoding::skip_field(WireType::StartGroup, number, rest, DecodeContext::default())
                .map_err(|_| WireError::Malformed)?;
            Payload::Group
        }
        5 => Payload::Fixed32(u32::from_le_bytes(take_array(rest)?)),
        _ => return Err(WireError::Malformed),
    };
    Ok(Field { number, payload, raw: &start[..start.len() - rest.len()] })
}

pub(crate) fn take_array<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], WireError> {
    let (head, tail) = rest.split_first_chunk().ok_or(WireError::Truncated)?;
    *rest = tail;
    Ok(*head)
}

/// Reads a varint off the front of `rest`.
#[inline]
pub fn take_varint(rest: &mut &[u8]) -> Result<u64, WireError> {
    if let Some((&byte @ ..0x80, tail)) = rest.split_first() {
        *rest = tail;
        return Ok(byte.into());
    }
    let cause = if rest.len() < 10 { WireError::Truncated } else { WireError::Malformed };
    encoding::decode_varint(rest).map_err(|_| cause)
}

/// Writes the key and length of a delimited field, whose `length` bytes the caller adds.
#[inline]
pub fn put_header(out: &mut Vec<u8>, number: u32, length: usize) {
    encoding::encode_key(number, WireType::LengthDelimited, out);
    put_varint(length as u64, out);
}

/// Writes a string, bytes or message field.
#[inline]
pub fn put_delimited(out: &mut Vec<u8>, number: u32, payload: &[u8]) {
    put_header(out, number, payload.len());
    out.extend_from_slice(payload);
}

/// The size of a delimited field with a payload of `length` bytes.
#[inline]
pub fn delimited_size(number: u32, length: usize) -> usize {
    encoding::key_len(number) + encoding::encoded_len_varint(length as u64) + length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wire_type_is_split_off_whole() {
        let message = [0x08, 0x96, 0x01, 0x12, 1, b'a', 0x1d, 1, 0, 0, 0, 0x23, 0x08, 1, 0x24];
        let found: Vec<_> = fields(&message).map(Result::unwrap).collect();
        let payloads: Vec<_> = found.iter().map(|field| field.payload).collect();
        assert_eq!(payloads, [Payload::Varint(150), Payload::Delimited(b"a"), Payload::Fixed32(1), Payload::Group]);
        assert_eq!(found.iter().flat_map(|field| field.raw).copied().collect::<Vec<_>>(), message);
    }

    #[test]
    fn an_error_ends_the_fields() {
        let errors = |bytes| fields(bytes).map(Result::err).collect::<Vec<_>>();
        assert_eq!(errors(&[0x12, 5, b'a']), [Some(WireError::Truncated)]);
        assert_eq!(errors(&[0x00, 0x08, 1]), [Some(WireError::Malformed)]);
    }
}
