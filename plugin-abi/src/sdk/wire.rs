//! The subset of protobuf's encoding that the SDK needs.

use super::Result;

const DAMAGED: &str = "the host sent a damaged message";

pub struct Field<'a> {
    pub number: u64,
    /// What follows the key and any length. A number thus reads like a packed list of one.
    pub payload: &'a [u8],
    pub whole: &'a [u8],
}

impl Field<'_> {
    pub fn text(&self) -> Result<String> {
        Ok(str::from_utf8(self.payload)?.to_owned())
    }
}

pub fn split(mut message: &[u8]) -> Result<Vec<Field<'_>>> {
    let mut found = Vec::new();
    while !message.is_empty() {
        let start = message;
        let key = take_varint(&mut message).ok_or(DAMAGED)?;
        let length = match key & 7 {
            0 => message.iter().position(|byte| byte & 0x80 == 0).map(|last| last + 1),
            1 => Some(8),
            2 => take_varint(&mut message).and_then(|length| length.try_into().ok()),
            5 => Some(4),
            _ => None,
        };
        let payload = length.and_then(|length| message.split_off(..length)).ok_or(DAMAGED)?;
        found.push(Field { number: key >> 3, payload, whole: &start[..start.len() - message.len()] });
    }
    Ok(found)
}

/// The payload of each occurrence of a field.
pub fn all(message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    split(message).into_iter().flatten().filter(move |field| field.number == number).map(|field| field.payload)
}

pub fn last(message: &[u8], number: u64) -> Option<&[u8]> {
    all(message, number).last()
}

/// The values of an integer field, packed or not.
pub fn ints(message: &[u8], number: u64) -> impl Iterator<Item = i64> {
    all(message, number).flat_map(|mut list| std::iter::from_fn(move || Some(take_varint(&mut list)? as i64)))
}

pub fn floats(message: &[u8], number: u64) -> impl Iterator<Item = f32> {
    all(message, number).flat_map(|list| list.as_chunks().0).map(|&bytes| f32::from_le_bytes(bytes))
}

fn take_varint(rest: &mut &[u8]) -> Option<u64> {
    let length = rest.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(rest.split_off(..length)?.iter().rfold(0, |high, byte| high << 7 | u64::from(byte & 0x7f)))
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

pub fn int_field(number: u64, value: i64) -> Vec<u8> {
    [varint(number << 3), varint(value as u64)].concat()
}

pub fn float_field(number: u64, value: f32) -> Vec<u8> {
    [&varint(number << 3 | 5)[..], &value.to_le_bytes()].concat()
}

/// The key and length of a delimited field.
pub fn header(number: u64, length: usize) -> Vec<u8> {
    [varint(number << 3 | 2), varint(length as u64)].concat()
}

pub fn bytes_field(number: u64, payload: &[u8]) -> Vec<u8> {
    [&header(number, payload.len()), payload].concat()
}
