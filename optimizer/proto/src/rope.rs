//! An encoded message that refers to large payloads instead of copying them.

use std::mem;

use bytes::Bytes;

use crate::wire;

/// Below this size, a copy costs less than one more piece to write.
const SHARED_FROM: usize = 16 << 10;

#[derive(Debug, Default, Clone)]
pub struct Rope {
    pieces: Vec<Bytes>,
    pieces_size: usize,
    tail: Vec<u8>,
}

impl Rope {
    pub fn size(&self) -> usize {
        self.pieces_size + self.tail.len()
    }

    /// The buffer at the end of the rope, to append small things to.
    #[inline]
    pub fn tail(&mut self) -> &mut Vec<u8> {
        &mut self.tail
    }

    /// Appends `bytes`, by reference if they are large.
    #[inline]
    pub fn share(&mut self, bytes: &Bytes) {
        if bytes.len() < SHARED_FROM {
            self.tail.extend_from_slice(bytes);
        } else {
            self.seal_tail();
            self.pieces_size += bytes.len();
            self.pieces.push(bytes.clone());
        }
    }

    /// Appends `message` as the field `number`.
    pub fn put_message(&mut self, number: u32, message: Rope) {
        wire::put_header(&mut self.tail, number, message.size());
        for piece in message.into_pieces() {
            self.share(&piece);
        }
    }

    pub fn into_pieces(mut self) -> Vec<Bytes> {
        self.seal_tail();
        self.pieces
    }

    /// The message in one buffer, which copies the large payloads.
    pub fn into_bytes(self) -> Bytes {
        match self.into_pieces().as_slice() {
            [only] => only.clone(),
            pieces => pieces.concat().into(),
        }
    }

    fn seal_tail(&mut self) {
        if !self.tail.is_empty() {
            self.pieces_size += self.tail.len();
            self.pieces.push(mem::take(&mut self.tail).into());
        }
    }
}

impl From<Bytes> for Rope {
    fn from(bytes: Bytes) -> Self {
        Self { pieces_size: bytes.len(), pieces: vec![bytes], tail: Vec::new() }
    }
}
