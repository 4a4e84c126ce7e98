//! Reads and writes a checkpoint's index, which is a sorted table in LevelDB's format.

use std::{borrow::Cow, collections::BTreeMap};

use bytes::Bytes;
use grapline_proto::wire::take_varint;
use prost::encoding::encode_varint;

pub const MAGIC: &[u8] = b"\x57\xfb\x80\x8b\x24\x75\x47\xdb";
const FOOTER_SIZE: usize = 48;
/// Shared key prefixes and compressed blocks make a table grow when decoded, but a valid one never by this factor.
const MAX_GROWTH: usize = 256;

/// TensorFlow's masked form of a CRC-32C, which keeps a checksum over data that contains checksums strong.
pub fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

/// Every key with its value; `None` if the file is damaged.
pub fn entries(file: &[u8]) -> Option<BTreeMap<Vec<u8>, Bytes>> {
    let mut footer = file.strip_suffix(MAGIC).and(file.get(file.len().checked_sub(FOOTER_SIZE)?..))?;
    let _filters = take_place(&mut footer)?;
    let mut table = Table { file, room: file.len().saturating_mul(MAX_GROWTH) };
    let mut entries = BTreeMap::new();
    for (_, place) in table.block(take_place(&mut footer)?)? {
        entries.extend(table.block(take_place(&mut &place[..])?)?);
    }
    Some(entries)
}

/// A table with one uncompressed block of entries.
pub(super) fn encode(entries: &BTreeMap<&[u8], Vec<u8>>) -> Vec<u8> {
    let mut file = Vec::new();
    let data = put_block(&mut file, entries.iter().map(|(&key, value)| (key, &value[..])));
    let mut footer = put_block(&mut file, [].into_iter());
    footer.extend(put_block(&mut file, entries.keys().last().map(|&last| (last, &data[..])).into_iter()));
    footer.resize(FOOTER_SIZE - MAGIC.len(), 0);
    [&file, &footer, MAGIC].concat()
}

/// Returns the block's encoded offset and size. Each key is stored whole, so a lookup can start at any.
fn put_block<'a>(file: &mut Vec<u8>, entries: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Vec<u8> {
    let (start, mut restarts) = (file.len(), vec![0]);
    for (key, value) in entries {
        restarts.extend((file.len() > start).then(|| (file.len() - start) as u32));
        [0, key.len(), value.len()].into_iter().for_each(|size| encode_varint(size as u64, file));
        file.extend([key, value].concat());
    }
    file.extend(restarts.iter().chain(&[restarts.len() as u32]).flat_map(|number| number.to_le_bytes()));
    let mut place = Vec::new();
    [start, file.len() - start].into_iter().for_each(|number| encode_varint(number as u64, &mut place));
    file.push(0);
    file.extend(masked(crc32c::crc32c(&file[start..])).to_le_bytes());
    place
}

struct Table<'a> {
    file: &'a [u8],
    /// How many more bytes may be decoded.
    room: usize,
}

impl Table<'_> {
    fn block(&mut self, (offset, size): (usize, usize)) -> Option<Vec<(Vec<u8>, Bytes)>> {
        let (checked, after) = self.file.get(offset..)?.split_at_checked(size.checked_add(1)?)?;
        (masked(crc32c::crc32c(checked)) == u32::from_le_bytes(*after.first_chunk()?)).then_some(())?;
        let block = match checked.split_last()? {
            (0, plain) => Cow::Borrowed(plain),
            (1, packed) if snap::raw::decompress_len(packed).ok()? <= self.room => {
                snap::raw::Decoder::new().decompress_vec(packed).ok()?.into()
            }
            _ => return None,
        };
        self.room = self.room.checked_sub(block.len())?;
        let (rest, restarts) = block.split_last_chunk()?;
        let mut rest = &rest[..rest.len().checked_sub((u32::from_le_bytes(*restarts) as usize).checked_mul(4)?)?];
        let (mut key, mut entries) = (Vec::new(), Vec::new());
        while !rest.is_empty() {
            let (shared, added, value_size) = (take_size(&mut rest)?, take_size(&mut rest)?, take_size(&mut rest)?);
            (shared <= key.len()).then(|| key.truncate(shared))?;
            key.extend_from_slice(rest.split_off(..added)?);
            self.room = self.room.checked_sub(shared)?;
            entries.push((key.clone(), Bytes::copy_from_slice(rest.split_off(..value_size)?)));
        }
        Some(entries)
    }
}

/// A block's offset and size.
fn take_place(rest: &mut &[u8]) -> Option<(usize, usize)> {
    Some((take_size(rest)?, take_size(rest)?))
}

pub(super) fn take_size(rest: &mut &[u8]) -> Option<usize> {
    take_varint(rest).ok()?.try_into().ok()
}
