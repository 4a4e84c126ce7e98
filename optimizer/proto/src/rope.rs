//! An encoded message that refers to large payloads instead of copying them.

use std::{fmt, mem, sync::Arc};

use bytes::Bytes;

use crate::wire;

/// Below this size, a copy costs less than one more piece to write.
const MIN_SHARED_SIZE: usize = 16 << 10;
/// A multiple of the size of any element.
const UNIT: usize = 16;

/// Bytes that are computed in chunks as they are written, so that they are never all in memory.
pub trait LazyBytes: fmt::Debug + Send + Sync {
    fn size(&self) -> usize;

    /// Computes the bytes starting at `offset`. The chunk starts at a multiple of 16, and ends at one or at the end of
    /// the data.
    fn fill(&self, offset: usize, part: &mut [u8]);
}

#[derive(Debug, Clone)]
pub enum Piece {
    Ready(Bytes),
    Deferred(Arc<dyn LazyBytes>),
}

impl Default for Piece {
    fn default() -> Self {
        Self::Ready(Bytes::new())
    }
}

impl Piece {
    #[inline]
    pub fn size(&self) -> usize {
        match self {
            Self::Ready(bytes) => bytes.len(),
            Self::Deferred(recipe) => recipe.size(),
        }
    }

    /// Copies or computes the bytes starting at any `offset`.
    pub fn fill(&self, mut offset: usize, mut part: &mut [u8]) {
        let recipe = match self {
            Self::Ready(bytes) => return part.copy_from_slice(&bytes[offset..][..part.len()]),
            Self::Deferred(recipe) => recipe,
        };
        while !part.is_empty() {
            let skipped = offset % UNIT;
            let is_unaligned = skipped > 0 || part.len() < UNIT;
            let length = if is_unaligned { part.len().min(UNIT - skipped) } else { part.len() / UNIT * UNIT };
            let (next, rest) = part.split_at_mut(length);
            if is_unaligned {
                let (start, mut unit) = (offset - skipped, [0; UNIT]);
                recipe.fill(start, &mut unit[..UNIT.min(recipe.size() - start)]);
                next.copy_from_slice(&unit[skipped..][..length]);
            } else {
                recipe.fill(offset, next);
            }
            (offset, part) = (offset + length, rest);
        }
    }

    pub fn into_bytes(self) -> Bytes {
        match self {
            Self::Ready(bytes) => bytes,
            Self::Deferred(recipe) => {
                let mut bytes = vec![0; recipe.size()];
                recipe.fill(0, &mut bytes);
                bytes.into()
            }
        }
    }
}

#[derive(Debug, Default, Clone)]
pub struct Rope {
    pieces: Vec<Piece>,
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
        if bytes.len() < MIN_SHARED_SIZE {
            self.tail.extend_from_slice(bytes);
        } else {
            self.push(Piece::Ready(bytes.clone()));
        }
    }

    #[inline]
    pub fn share_piece(&mut self, piece: &Piece) {
        match piece {
            Piece::Ready(bytes) => self.share(bytes),
            Piece::Deferred(_) => self.push(piece.clone()),
        }
    }

    /// Appends `message` as the field `number`.
    pub fn put_message(&mut self, number: u32, message: Rope) {
        wire::put_header(&mut self.tail, number, message.size());
        message.into_lazy_pieces().iter().for_each(|piece| self.share_piece(piece));
    }

    pub fn into_lazy_pieces(mut self) -> Vec<Piece> {
        self.seal_tail();
        self.pieces
    }

    /// Computes the deferred pieces.
    pub fn into_pieces(self) -> Vec<Bytes> {
        self.into_lazy_pieces().into_iter().map(Piece::into_bytes).collect()
    }

    /// The message in one buffer, which copies the large payloads.
    pub fn into_bytes(self) -> Bytes {
        match self.into_pieces().as_slice() {
            [only] => only.clone(),
            pieces => pieces.concat().into(),
        }
    }

    fn push(&mut self, piece: Piece) {
        self.seal_tail();
        self.pieces_size += piece.size();
        self.pieces.push(piece);
    }

    fn seal_tail(&mut self) {
        if !self.tail.is_empty() {
            self.pieces_size += self.tail.len();
            self.pieces.push(Piece::Ready(mem::take(&mut self.tail).into()));
        }
    }
}

impl From<Bytes> for Rope {
    fn from(bytes: Bytes) -> Self {
        Self { pieces_size: bytes.len(), pieces: vec![Piece::Ready(bytes)], tail: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct Counting;

    impl LazyBytes for Counting {
        fn size(&self) -> usize {
            52
        }

        fn fill(&self, offset: usize, part: &mut [u8]) {
            let end = offset + part.len();
            assert!(offset.is_multiple_of(UNIT) && (end.is_multiple_of(UNIT) || end == self.size()));
            part.iter_mut().zip(offset..).for_each(|(byte, position)| *byte = position as u8);
        }
    }

    #[test]
    fn any_part_of_a_deferred_piece_is_computed_in_whole_units() {
        let (piece, all) = (Piece::Deferred(Arc::new(Counting)), Vec::from_iter(0..52));
        for (start, end) in (0..=52).flat_map(|start| (start..=52).map(move |end| (start, end))) {
            let mut part = vec![0; end - start];
            piece.fill(start, &mut part);
            assert_eq!(part, all[start..end]);
        }
        assert_eq!(piece.into_bytes(), all);
    }
}
