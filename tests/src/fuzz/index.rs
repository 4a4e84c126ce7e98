//! Mutations of a checkpoint's index that keep its checksums right, since those would stop nearly all others.

use fastrand::Rng;
use grapline_model::checkpoint_index::{MAGIC, entries, masked};
use grapline_proto::{descriptor, wire::put_varint};

use super::{bytes, messages};

pub fn mutate(rng: &mut Rng, file: &[u8], donor: &[u8]) -> Vec<u8> {
    let Some(own) = entries(file).filter(|own| !own.is_empty()) else { return bytes::mutate(rng, file) };
    let mut own: Vec<_> = own.into_iter().map(|(key, value)| (key, value.to_vec())).collect();
    let donors = entries(donor).unwrap_or_default();
    let donors: Vec<_> = donors.values().skip(1).map(|value| &value[..]).collect();
    let at = rng.usize(..own.len());
    let (key, value) = &mut own[at];
    match rng.u8(..12) {
        0 => *key = bytes::mutate(rng, key),
        1 => drop(own.remove(at)),
        _ if key.is_empty() => *value = messages::mutate(rng, &descriptor("BundleHeaderProto"), value, &[]),
        _ => *value = messages::mutate(rng, &descriptor("BundleEntryProto"), value, &donors),
    }
    let mut file = Vec::new();
    let data = put_block(rng, &mut file, &own);
    let index = put_block(rng, &mut file, &[(vec![0xff], data)]);
    let mut footer = [&[0, 0], &index[..]].concat();
    footer.resize(40, 0);
    [&file, &footer, MAGIC].concat()
}

/// Adds a block, which may be compressed or damaged, and returns its block handle.
fn put_block(rng: &mut Rng, file: &mut Vec<u8>, entries: &[(Vec<u8>, Vec<u8>)]) -> Vec<u8> {
    let mut block = Vec::new();
    for (key, value) in entries {
        block.extend([&varints([0, key.len(), value.len()])[..], key, value].concat());
    }
    block.extend([0u32, 1].map(u32::to_le_bytes).concat());
    let is_compressed = rng.u8(..4) == 0;
    if is_compressed {
        block = snap::raw::Encoder::new().compress_vec(&block).expect("the block is small");
    }
    if rng.u8(..8) == 0 {
        block = bytes::mutate(rng, &block);
    }
    let handle = varints([file.len(), block.len()]);
    block.push(is_compressed.into());
    file.extend(&block);
    file.extend(masked(crc32c::crc32c(&block)).to_le_bytes());
    handle
}

fn varints<const N: usize>(numbers: [usize; N]) -> Vec<u8> {
    let mut out = Vec::new();
    numbers.into_iter().for_each(|number| put_varint(number as u64, &mut out));
    out
}
