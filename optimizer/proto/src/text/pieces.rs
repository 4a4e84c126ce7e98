//! Reads fields out of a rope without joining its pieces.

use std::{borrow::Cow, ops::Range};

use bytes::Bytes;
use prost::encoding::WireType;

use crate::{
    Rope,
    wire::{self, WireError},
};

pub(super) struct Pieces {
    pieces: Vec<Bytes>,
    /// Where each piece starts.
    starts: Vec<usize>,
}

/// One occurrence of a field.
#[derive(Clone)]
pub(super) struct Span {
    pub number: u32,
    pub wire_type: WireType,
    /// What follows the key, and the length if there is one.
    pub payload: Range<usize>,
}

impl Pieces {
    pub fn new(rope: Rope) -> Self {
        let pieces = rope.into_pieces();
        let starts = pieces.iter().scan(0, |next, piece| Some(std::mem::replace(next, *next + piece.len()))).collect();
        Self { pieces, starts }
    }

    /// The bytes in `range`, copied only if they lie in several pieces.
    pub fn get(&self, range: Range<usize>) -> Cow<'_, [u8]> {
        let first = self.starts.partition_point(|&start| start <= range.start).saturating_sub(1);
        let overlapping = self.pieces.iter().zip(&self.starts).skip(first).take_while(|&(_, &start)| start < range.end);
        let mut parts = overlapping
            .map(|(piece, &start)| &piece[range.start.saturating_sub(start)..piece.len().min(range.end - start)]);
        let mut bytes = Cow::Borrowed(parts.next().unwrap_or_default());
        parts.for_each(|part| bytes.to_mut().extend_from_slice(part));
        bytes
    }

    /// The field at the start of `message`.
    pub fn first_field(&self, message: Range<usize>) -> Result<Span, WireError> {
        const LONGEST_KEY_AND_VARINT: usize = 20;
        let head = self.get(message.start..message.end.min(message.start + LONGEST_KEY_AND_VARINT));
        let mut rest = &head[..];
        let (number, wire_type) = prost::encoding::decode_key(&mut rest).map_err(|_| WireError::Malformed)?;
        let length = match wire_type {
            WireType::LengthDelimited => Some(wire::take_varint(&mut rest)?),
            _ => None,
        };
        let start = message.start + head.len() - rest.len();
        let size_of_first = |bytes: &[u8]| wire::fields(bytes).next().ok_or(WireError::Truncated)?.map(|f| f.raw.len());
        let end = match length {
            Some(length) => start.saturating_add(length.try_into().unwrap_or(usize::MAX)),
            None if wire_type == WireType::StartGroup => message.start + size_of_first(&self.get(message.clone()))?,
            None => message.start + size_of_first(&head)?,
        };
        if end > message.end {
            return Err(WireError::Truncated);
        }
        Ok(Span { number, wire_type, payload: start..end })
    }
}
