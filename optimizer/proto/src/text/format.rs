//! Writes numbers and strings so that every parser reads the same bits back.

use std::{fmt, io::Write};

use prost::encoding::WireType;

use super::{
    literal::{DOUBLE_NAN, FLOAT_NAN},
    schema::{Coding, Number},
};
use crate::wire::{self, WireError};

/// Reads one number, as stored, off the front of `rest`.
pub(super) fn take_bits(rest: &mut &[u8], number: &Number) -> Result<u64, WireError> {
    match number.wire_type() {
        WireType::ThirtyTwoBit => Ok(u32::from_le_bytes(wire::take_array(rest)?).into()),
        WireType::SixtyFourBit => Ok(u64::from_le_bytes(wire::take_array(rest)?)),
        _ => wire::take_varint(rest),
    }
}

/// Whether the number is a NaN that is neither `nan` nor `-nan`.
pub(super) fn has_nan_payload(number: &Number, bits: u64) -> bool {
    match number {
        Number::Float => f32::from_bits(bits as u32).is_nan() && (bits as u32) << 1 != FLOAT_NAN << 1,
        Number::Double => f64::from_bits(bits).is_nan() && bits << 1 != DOUBLE_NAN << 1,
        _ => false,
    }
}

pub(super) fn number(out: &mut Vec<u8>, number: &Number, stored: u64) {
    match *number {
        Number::Bool => put(out, stored != 0),
        Number::Enum(values) => match values.values.iter().find(|(_, number)| *number == stored as i32) {
            Some((name, _)) => out.extend_from_slice(name.as_bytes()),
            None => put(out, stored as i32),
        },
        Number::Float => float(out, f32::from_bits(stored as u32)),
        Number::Double => match f64::from_bits(stored) {
            value if value.is_nan() => nan(out, value.is_sign_negative()),
            value => put(out, format_args!("{value:?}")),
        },
        Number::Integer { bits, is_signed, coding } => {
            let unused = 64 - bits;
            let value = stored << unused >> unused;
            match coding {
                Coding::ZigZag => put(out, (value >> 1) as i64 ^ -((value & 1) as i64)),
                _ if is_signed => put(out, (value << unused) as i64 >> unused),
                _ => put(out, value),
            }
        }
    }
}

fn float(out: &mut Vec<u8>, value: f32) {
    if value.is_nan() {
        return nan(out, value.is_sign_negative());
    }
    let start = out.len();
    put(out, format_args!("{value:?}"));
    // Parsers round through a double, which turns the shortest digits of a few floats into a neighbour.
    let read_back = str::from_utf8(&out[start..]).ok().and_then(|digits| digits.parse::<f64>().ok());
    if read_back.map(|double| double as f32) != Some(value) {
        out.truncate(start);
        put(out, format_args!("{value:.8e}"));
    }
}

fn nan(out: &mut Vec<u8>, is_negative: bool) {
    put(out, if is_negative { "-nan" } else { "nan" });
}

fn put(out: &mut Vec<u8>, value: impl fmt::Display) {
    write!(out, "{value}").expect("writing to memory succeeds");
}

/// Writes the inside of a quoted string, in printable ASCII.
pub(super) fn escaped(out: &mut Vec<u8>, bytes: &[u8]) {
    // A weight's bytes are random, so a table is several times as fast as branches.
    static ESCAPES: [([u8; 4], u8); 256] = {
        let (mut table, mut index) = ([([0; 4], 0); 256], 0);
        while index < table.len() {
            table[index] = match index as u8 {
                b'\n' => (*br"\n  ", 2),
                b'\r' => (*br"\r  ", 2),
                b'\t' => (*br"\t  ", 2),
                byte @ (b'"' | b'\'' | b'\\') => ([b'\\', byte, 0, 0], 2),
                byte @ b' '..=b'~' => ([byte, 0, 0, 0], 1),
                byte => ([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)], 4),
            };
            index += 1;
        }
        table
    };
    let mut end = out.len();
    out.resize(end + 4 * bytes.len(), 0);
    for &byte in bytes {
        let (escape, length) = ESCAPES[usize::from(byte)];
        out[end..end + 4].copy_from_slice(&escape);
        end += usize::from(length);
    }
    out.truncate(end);
}
