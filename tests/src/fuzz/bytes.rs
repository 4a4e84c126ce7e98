//! Mutations of plain bytes, and of text in any of our syntaxes.

use std::ops::Range;

use fastrand::Rng;

use super::{interesting_number, pick};

/// Separated by `|`.
const TOKENS: &str = "{|}|<|>|[|]|:|,|;|\"|'|\\|\\x|\\777|\\u12|\\U0010ffff|\\ud800|#|\n|\r|\t| |-|- |.|e|0x|1e999|-0|\
    nan|-inf|1f|true|null|~|&a |*a|<<: |!!binary |? |>-|---|%|\u{feff}|\u{e9}|\0|^|/|*|=|99999999999999999999";

pub fn mutate(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let at = rng.usize(..=bytes.len());
    let range = at..bytes.len().min(at + rng.usize(1..16));
    match rng.u8(..7) {
        0 => bytes[..at].to_vec(),
        1 => replaced(bytes, range, &[]),
        2 => replaced(bytes, at..at, &bytes[range]),
        3 => overwritten(bytes, at, &[rng.u8(..)]),
        4 => overwritten(bytes, at, &[bytes.get(at).unwrap_or(&0) ^ 1 << rng.u8(..8)]),
        _ => with_number(rng, bytes),
    }
}

/// Changes one aligned element of a tensor's content.
pub fn with_number(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let size = *pick(rng, &[4, 4, 8]);
    let at = rng.usize(..(bytes.len() / size).max(1)) * size;
    overwritten(bytes, at, &interesting_number(rng).to_le_bytes()[..size])
}

pub fn mutate_text(rng: &mut Rng, text: &[u8], donor: &[u8]) -> Vec<u8> {
    let is_digit: fn(&u8) -> bool = u8::is_ascii_digit;
    let is_in_word: fn(&u8) -> bool = |byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte);
    let is_in_line: fn(&u8) -> bool = |&byte| byte != b'\n';
    let token = pick(rng, &Vec::from_iter(TOKENS.split('|'))).as_bytes();
    let kind = *pick(rng, &[is_in_word, is_in_line]);
    let (span, donor) = (run_of(rng, text, kind), if rng.bool() { donor } else { text });
    match rng.u8(..10) {
        0 | 1 => replaced(text, run_of(rng, text, is_digit), interesting_number(rng).to_string().as_bytes()),
        2 | 3 => replaced(text, span, &donor[run_of(rng, donor, kind)]),
        4 => replaced(text, span, &[]),
        5 => replaced(text, span.clone(), &[&text[span], b"\n"].concat().repeat(*pick(rng, &[2, 2, 200]))),
        6 => replaced(text, span, token),
        7 => replaced(text, span.start..span.start, &token.repeat(*pick(rng, &[1, 2, 3000]))),
        _ => {
            let at = rng.usize(span.start..=span.end);
            replaced(text, at..at, token)
        }
    }
}

/// A random maximal run of such bytes.
fn run_of(rng: &mut Rng, text: &[u8], belongs: fn(&u8) -> bool) -> Range<usize> {
    let from = rng.usize(..=text.len());
    let Some(inside) = (from..text.len()).chain(0..from).find(|&at| belongs(&text[at])) else { return 0..0 };
    let start = text[..inside].iter().rposition(|byte| !belongs(byte)).map_or(0, |before| before + 1);
    start..inside + text[inside..].iter().take_while(|byte| belongs(byte)).count()
}

pub fn replaced(bytes: &[u8], span: Range<usize>, new: &[u8]) -> Vec<u8> {
    [&bytes[..span.start], new, &bytes[span.end..]].concat()
}

fn overwritten(bytes: &[u8], at: usize, new: &[u8]) -> Vec<u8> {
    replaced(bytes, at..bytes.len().min(at + new.len()), new)
}
