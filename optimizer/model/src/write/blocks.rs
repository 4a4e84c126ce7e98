//! Writes a binary message in aligned blocks, which the kernel takes far faster than pieces of any size.

use std::{
    fs::File,
    io::{self, Write},
    sync::atomic::{AtomicUsize, Ordering},
};

use grapline_proto::{Piece, Rope};
use grapline_support::mapped::MappedFile;
use positioned_io::WriteAt;

/// Small enough to stay in a core's cache until the kernel has copied it.
const BLOCK: usize = 256 << 10;
/// Fewer blocks than this are written before other threads could start.
const PARALLEL_FROM: usize = 8;
/// A file takes one write at a time, so more threads would only wait.
const MAX_WRITERS: usize = 4;

pub(super) struct Blocks<'a> {
    /// Each piece, with the offset of its end.
    pieces: Vec<(Piece, usize)>,
    size: usize,
    inputs: &'a [MappedFile],
}

impl<'a> Blocks<'a> {
    pub fn new(message: Rope, inputs: &'a [MappedFile]) -> Self {
        let mut size = 0;
        let with_end = |piece: Piece| {
            size += piece.size();
            (piece, size)
        };
        Self { pieces: message.into_lazy_pieces().into_iter().map(with_end).collect(), size, inputs }
    }

    pub fn write_in_order(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut buffer = self.buffer();
        (0..self.count()).try_for_each(|index| out.write_all(self.fill(index, &mut buffer)?))
    }

    /// Fills an empty file. While one thread writes a block, others assemble the next ones.
    pub fn write_to_file(&self, out: &mut File) -> io::Result<()> {
        if self.count() < PARALLEL_FROM {
            return self.write_in_order(out);
        }
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut out, mut buffer) = (out.try_clone()?, self.buffer());
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let mut write = |index| out.write_all_at((index * BLOCK) as u64, self.fill(index, &mut buffer)?);
            indices.take_while(|&index| index < self.count()).try_for_each(&mut write)
        };
        rayon::broadcast(|thread| if thread.index() < MAX_WRITERS { work() } else { Ok(()) }).into_iter().collect()
    }

    fn count(&self) -> usize {
        self.size.div_ceil(BLOCK)
    }

    fn buffer(&self) -> Vec<u8> {
        vec![0; BLOCK.min(self.size)]
    }

    fn fill<'b>(&self, index: usize, buffer: &'b mut [u8]) -> io::Result<&'b [u8]> {
        let (start, end) = (index * BLOCK, self.size.min((index + 1) * BLOCK));
        let mut done = start;
        for (piece, piece_end) in &self.pieces[self.pieces.partition_point(|&(_, end)| end <= start)..] {
            let (offset, part) =
                (done + piece.size() - piece_end, &mut buffer[done - start..end.min(*piece_end) - start]);
            match self.place_in_input(piece) {
                Some((input, place)) => input.read(place + offset, part)?,
                None => piece.fill(offset, part),
            }
            done += part.len();
            if done == end {
                break;
            }
        }
        Ok(&buffer[..end - start])
    }

    fn place_in_input(&self, piece: &Piece) -> Option<(&MappedFile, usize)> {
        let Piece::Ready(bytes) = piece else { return None };
        self.inputs.iter().find_map(|input| Some((input, input.offset_of(bytes)?)))
    }
}
