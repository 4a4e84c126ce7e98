//! Hashes of strings. Models store what they learned by bucket, so each must be TensorFlow's to the bit.

use grapline_ir::{Op, Tensor};
use siphasher::sip::SipHasher24;

use crate::{
    Call, EvalError,
    buffer::RawBytes,
    error::{BAD_SHAPES, Result, require},
};

const MURMUR: u64 = 0xc6a4_a793_5bd1_e995;

fn shift_mix(x: u64) -> u64 {
    x ^ x >> 47
}

fn absorb(hash: u64, word: u64) -> u64 {
    (hash ^ shift_mix(word.wrapping_mul(MURMUR)).wrapping_mul(MURMUR)).wrapping_mul(MURMUR)
}

fn finish(hash: u64) -> u64 {
    shift_mix(shift_mix(hash).wrapping_mul(MURMUR))
}

/// Up to 8 bytes as a little-endian number.
fn word(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// MurmurHash64A, with TensorFlow's seed.
fn murmur(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks::<8>();
    let start = 0xde_cafc_affe ^ (bytes.len() as u64).wrapping_mul(MURMUR);
    let hash = words.iter().map(|bytes| word(bytes)).fold(start, absorb);
    finish(if rest.is_empty() { hash } else { (hash ^ word(rest)).wrapping_mul(MURMUR) })
}

/// TensorFlow's `FingerprintCat64`.
pub(super) fn combined(first: u64, second: u64) -> u64 {
    finish(absorb(first ^ MURMUR, second))
}

pub(super) fn keyed(key: &[i64], bytes: &[u8]) -> Result<u64> {
    let &[low, high] = key else { return Err(EvalError::Invalid("the key does not have two numbers")) };
    Ok(SipHasher24::new_with_keys(low as u64, high as u64).hash(bytes))
}

/// FarmHash's `Fingerprint64`.
pub(super) fn fingerprint64(bytes: &[u8]) -> u64 {
    // The `farmhash` crate hashes one block too many for these lengths.
    match bytes.as_chunks() {
        ([blocks @ .., last], []) if !blocks.is_empty() => fingerprint_of_blocks(blocks, last),
        _ => farmhash::fingerprint64(bytes),
    }
}

fn fingerprint_of_blocks(blocks: &[[u8; 64]], last: &[u8; 64]) -> u64 {
    use std::num::Wrapping as W;
    const K: [W<u64>; 3] = [W(0xc3a5_c85c_97cb_3127), W(0xb492_b66f_be98_f273), W(0x9ae1_6a3b_2f90_404f)];
    let (rotated, mixed) = (|x: W<u64>, bits| W(x.0.rotate_right(bits)), |x: W<u64>| W(shift_mix(x.0)));
    let weak = |words: &[W<u64>], a: W<u64>, b: W<u64>| {
        let (first, sum) = (a + words[0], a + words[0] + words[1] + words[2]);
        [sum + words[3], rotated(b + first + words[3], 21) + rotated(sum, 44) + first]
    };
    let (mut x, mut y) = (W(81) * K[2] + W(word(&blocks[0])), W(81) * K[1] + W(113));
    let (mut z, mut v, mut w) = (mixed(y * K[2] + W(113)) * K[2], [W(0); 2], [W(0); 2]);
    let (mut factor, mut weight) = (K[1], W(1));
    for (number, block) in blocks.iter().chain([last]).enumerate() {
        if number == blocks.len() {
            (factor, weight) = (K[1] + ((z & W(0xff)) << 1), W(9));
            v[0] += w[0] + W(63);
            w[0] += v[0] + W(63);
        }
        let words: [_; 8] = std::array::from_fn(|at| W(word(&block[8 * at..])));
        x = (rotated(x + y + v[0] + words[1], 37) * factor) ^ (w[1] * weight);
        y = rotated(y + v[1] + words[6], 42) * factor + v[0] * weight + words[5];
        z = rotated(z + w[0], 33) * factor;
        (v, w) = (weak(&words, v[1] * factor, x + w[0]), weak(&words[4..], z + w[1], y + words[2]));
        (x, z) = (z, x);
    }
    let pair = |a: W<u64>, b: W<u64>| mixed((b ^ mixed((a ^ b) * factor)) * factor) * factor;
    pair(pair(v[0], w[0]) + mixed(y) * K[0] + z, pair(v[1], w[1]) + x).0
}

/// The `StringToHashBucket` ops.
pub(crate) fn bucket(call: &Call) -> Result<Tensor> {
    let count = call.int("num_buckets")? as u64;
    let hash = |string: &[u8]| match call.op() {
        Op::StringToHashBucket => Ok(murmur(string)),
        Op::StringToHashBucketFast => Ok(fingerprint64(string)),
        _ => keyed(call.int_list("key")?, string),
    };
    call.reserve(call.inputs[0].count(), size_of::<i64>())?;
    let buckets = call.strings(0)?.iter().map(|string| Ok((hash(string)? % count) as i64));
    Ok(Tensor::new(call.inputs[0].shape(), buckets.collect::<Result<_>>()?))
}

/// `Fingerprint`: 8 bytes for each row. A row of several strings is hashed through their hashes.
pub(crate) fn fingerprint(call: &Call) -> Result<Tensor> {
    let (x, hash) = (&call.inputs[0], |bytes: &[u8]| fingerprint64(bytes).to_le_bytes());
    require(call.string(1)? == "farmhash64", "the method is unknown")?;
    let rows = *x.shape().first().ok_or(BAD_SHAPES)?;
    call.charge(x.byte_size(), 1)?;
    let mut out = call.zeroed::<u8>(&[rows, 8])?;
    let hashes: Option<Vec<u8>> = x.strings().map(|strings| strings.iter().flat_map(|it| hash(it)).collect());
    let data = hashes.as_deref().unwrap_or(x.data());
    let size = data.len() / rows.max(1);
    for (row, out) in out.chunks_mut(8).enumerate() {
        let row = &data[row * size..][..size];
        out.copy_from_slice(&if hashes.is_some() && size == 8 { word(row).to_le_bytes() } else { hash(row) });
    }
    Ok(Tensor::new(&[rows, 8], out))
}
