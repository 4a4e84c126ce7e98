//! Reads numbers, booleans and enum values, each as the 64 bits that the binary encoding stores.

use super::{
    ParseError,
    lexer::{Lexer, quoted},
    schema::{Coding, Number},
};
use crate::did_you_mean;

/// The NaNs that `nan` stands for.
pub(super) const FLOAT_NAN: u32 = 0x7fc0_0000;
pub(super) const DOUBLE_NAN: u64 = 0x7ff8_0000_0000_0000;

pub(super) fn take(lexer: &mut Lexer, number: &Number) -> Result<u64, ParseError> {
    let start = lexer.offset();
    let is_negative = !lexer.eat(b'+') && lexer.eat(b'-');
    let word = lexer.word();
    if word.is_empty() {
        return Err(lexer.expected(&description(number)));
    }
    value(number, is_negative, word).ok_or_else(|| {
        let hint = match number {
            Number::Enum(values) => did_you_mean(word, values.values.iter().map(|(name, _)| name)),
            _ => String::new(),
        };
        let found = quoted(&format!("{}{word}", if is_negative { "-" } else { "" }));
        lexer.error_at(start, format!("expected {}, found {found}{hint}", description(number)))
    })
}

fn value(number: &Number, is_negative: bool, word: &str) -> Option<u64> {
    match *number {
        Number::Bool => match word {
            _ if is_negative => None,
            "true" | "True" | "t" => Some(1),
            "false" | "False" | "f" => Some(0),
            _ => unsigned(word).filter(|&value| value <= 1),
        },
        Number::Enum(values) => match values.values.iter().find(|(name, _)| *name == word) {
            Some(&(_, number)) if !is_negative => Some(number as u64),
            _ => integer(is_negative, word, 32, true),
        },
        Number::Float => {
            // Rounding twice, through a double, gives the float that TensorFlow reads.
            let bits = real(word).map(|value| if value.is_nan() { FLOAT_NAN } else { (value as f32).to_bits() })?;
            Some((bits | u32::from(is_negative) << 31).into())
        }
        Number::Double => {
            let bits = real(word).map(|value| if value.is_nan() { DOUBLE_NAN } else { value.to_bits() })?;
            Some(bits | u64::from(is_negative) << 63)
        }
        Number::Integer { bits, is_signed, coding } => {
            let value = integer(is_negative, word, bits, is_signed)?;
            Some(if coding == Coding::ZigZag { value << 1 ^ (value as i64 >> 63) as u64 } else { value })
        }
    }
}

fn integer(is_negative: bool, word: &str, bits: u32, is_signed: bool) -> Option<u64> {
    let value = i128::from(unsigned(word)?) * if is_negative { -1 } else { 1 };
    let range = if is_signed { -1 << (bits - 1)..1 << (bits - 1) } else { 0..1 << bits };
    range.contains(&value).then_some(value as u64)
}

fn unsigned(word: &str) -> Option<u64> {
    match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&word[2..], 16).ok(),
        [b'0', _, ..] => u64::from_str_radix(word, 8).ok(),
        _ => word.parse().ok(),
    }
}

fn real(word: &str) -> Option<f64> {
    match word.as_bytes() {
        // A leading zero is ambiguous between octal and decimal. TensorFlow rejects it too.
        [b'0', b'0'..=b'9', ..] => None,
        _ => word.parse().ok().or_else(|| word.strip_suffix(['f', 'F'])?.parse().ok()),
    }
}

fn description(number: &Number) -> String {
    match number {
        Number::Bool => "true or false".to_owned(),
        Number::Enum(values) => format!("a {} value", values.name),
        Number::Float | Number::Double => "a number".to_owned(),
        Number::Integer { bits, is_signed: true, .. } => format!("a {bits}-bit integer"),
        Number::Integer { bits, .. } => format!("an unsigned {bits}-bit integer"),
    }
}
