//! A `GraphDef` in one piece of memory, whose weights are not copied there but mapped from the model's file.
//!
//! A page can only be mapped whole. So padding before a node moves its weight to the place in a page that it has in the
//! file. The padding is a field that `GraphDef` does not have, which every protobuf parser skips.

use std::{
    fs::File,
    io::{self, Seek, SeekFrom, Write},
};

use grapline_proto::{Rope, wire};
use memmap2::MmapMut;
use rustix::{
    mm::{MapFlags, ProtFlags, mmap},
    param::page_size,
};

use super::{Shared, shared::populated};
use crate::os::Splice;

/// A smaller weight is copied.
const LARGE: usize = 256 << 10;
const PADDING_FIELD: u32 = 2047;

/// Writes the `fields` of a message to shared memory, leaving holes for large weights. Returns the attachments (the
/// message, and the file that fills the holes) and the holes.
pub fn splice(
    fields: impl Iterator<Item = Rope>,
    input: Option<(File, &[u8])>,
) -> io::Result<(Vec<Shared>, Vec<Splice>)> {
    let place_in_file = |piece: &[u8]| input.as_ref().filter(|_| piece.len() >= LARGE)?.1.element_offset(&piece[0]);
    let (mut splices, mut at, page) = (Vec::new(), 0, page_size());
    let message = Shared::filled(|out| {
        for pieces in fields.map(Rope::into_pieces) {
            if let Some((index, from)) = pieces.iter().enumerate().find_map(|(i, it)| Some((i, place_in_file(it)?))) {
                let start = at + pieces[..index].iter().map(|piece| piece.len()).sum::<usize>();
                let padding = padding(from.wrapping_sub(start) % page, page);
                out.write_all(&padding)?;
                at += padding.len();
            }
            for piece in pieces {
                let mut rest = &piece[..];
                if let Some(from) = place_in_file(&piece).filter(|from| from % page == at % page) {
                    let head = at.next_multiple_of(page) - at;
                    // The last byte is always written, so that the message does not end in a hole.
                    let length = (piece.len() - head - 1) / page * page;
                    out.write_all(&piece[..head])?;
                    out.seek(SeekFrom::Current(length as i64))?;
                    splices.push(Splice { at: at + head, from: (from + head) as u64, length });
                    rest = &piece[head + length..];
                }
                out.write_all(rest)?;
                at += piece.len();
            }
        }
        match at > wire::MAX_MESSAGE_SIZE {
            true => Err(io::Error::other("it is past protobuf's limit of 2 GiB")),
            false => Ok(()),
        }
    })?;
    Ok(([message].into_iter().chain(input.map(|(file, _)| Shared(file))).collect(), splices))
}

/// A field whose size leaves `remainder` when divided by `page`.
fn padding(remainder: usize, page: usize) -> Vec<u8> {
    let mut lengths = remainder.saturating_sub(8)..;
    let length = lengths.find(|&length| wire::delimited_size(PADDING_FIELD, length) % page == remainder).unwrap_or(0);
    let mut field = Vec::new();
    wire::put_delimited(&mut field, PADDING_FIELD, &vec![0; length]);
    field
}

/// The message that [`splice`] took apart. A page of it is copied only once it is written to.
#[allow(unsafe_code)]
pub fn join(parts: &[Shared], splices: &[Splice]) -> io::Result<MmapMut> {
    let mut map = parts.first().ok_or(io::ErrorKind::InvalidData)?.map()?;
    for &Splice { at, from, length } in splices {
        let hole = map.get_mut(at..).and_then(|rest| rest.get_mut(..length));
        let (hole, file) = hole.zip(parts.get(1)).ok_or(io::ErrorKind::InvalidData)?;
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED);
        // SAFETY: this replaces pages of our own map. If the file changes meanwhile, the parent discards the result.
        unsafe { mmap(hole.as_mut_ptr().cast(), length, access, flags, file, from)? };
    }
    Ok(populated(map))
}
