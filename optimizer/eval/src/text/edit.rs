//! Text preprocessing: changing case, matching, replacing, splitting and joining.

use bytes::Bytes;
use grapline_ir::{Bool, Op, Tensor};
use regex_lite::{Captures, Regex};

use super::sparse_rows;
use crate::{
    Call, EvalError,
    error::{Result, require_shapes},
};

pub(super) fn each(call: &Call, edit: impl Fn(&Bytes) -> Result<Bytes>) -> Result<Tensor> {
    call.string_tensor(call.inputs[0].shape(), call.strings(0)?.iter().map(edit))
}

fn as_text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| EvalError::Unsupported("text that is not UTF-8"))
}

/// C's `isspace`, which unlike Rust's includes the vertical tab.
fn is_space(byte: &u8) -> bool {
    matches!(byte, b'\t'..=b'\r' | b' ')
}

pub(super) fn stripped(string: &[u8]) -> &[u8] {
    let start = string.iter().position(|byte| !is_space(byte)).unwrap_or(string.len());
    &string[start..string.iter().rposition(|byte| !is_space(byte)).map_or(start, |last| last + 1)]
}

pub(crate) fn strip(call: &Call) -> Result<Tensor> {
    each(call, |string| Ok(string.slice_ref(stripped(string))))
}

pub(crate) fn change_case(call: &Call) -> Result<Tensor> {
    let (encoding, is_lower) = (call.text("encoding")?, call.op() == Op::StringLower);
    each(call, |string| match (encoding, is_lower) {
        ("", true) => Ok(string.to_ascii_lowercase().into()),
        ("", false) => Ok(string.to_ascii_uppercase().into()),
        ("utf-8", true) => Ok(as_text(string)?.to_lowercase().into()),
        ("utf-8", false) => Ok(as_text(string)?.to_uppercase().into()),
        _ => Err(EvalError::Invalid("encoding is invalid")),
    })
}

const DIALECT: EvalError = EvalError::Unsupported("this regular expression");

/// Compiles a pattern for the strings of the first input, unless RE2 would read it differently.
fn compiled(call: &Call, pattern: &str) -> Result<Regex> {
    // RE2 treats these as literal characters, and folds case beyond ASCII.
    let is_foreign = ["&&", "~~", "--", r"\<", r"\>"].iter().any(|part| pattern.contains(part));
    // RE2's `\s` does not match the vertical tab.
    let has_tab = call.strings(0)?.iter().any(|string| string.contains(&0x0b));
    if is_foreign || has_tab && pattern.to_lowercase().contains(r"\s") || pattern.contains("(?i") && !pattern.is_ascii()
    {
        return Err(DIALECT);
    }
    Regex::new(pattern).map_err(|_| DIALECT)
}

/// `RegexFullMatch` and `StaticRegexFullMatch`.
pub(crate) fn full_match(call: &Call) -> Result<Tensor> {
    let pattern = if call.op() == Op::RegexFullMatch { as_text(call.string(1)?)? } else { call.text("pattern")? };
    // The pattern must be valid alone: the group around it could balance a stray parenthesis.
    let regex = compiled(call, pattern).and_then(|_| compiled(call, &format!(r"\A(?:{pattern})\z")))?;
    call.charge(call.inputs[0].byte_size(), 16 * pattern.len())?;
    let matches = call.strings(0)?.iter().map(|string| Ok(Bool::from(regex.is_match(as_text(string)?))));
    Ok(Tensor::new(call.inputs[0].shape(), matches.collect::<Result<_>>()?))
}

pub(crate) fn replace(call: &Call) -> Result<Tensor> {
    let (pattern, rewrite) = match call.op() {
        Op::RegexReplace => (as_text(call.string(1)?)?, as_text(call.string(2)?)?),
        _ => (call.text("pattern")?, call.text("rewrite")?),
    };
    let regex = compiled(call, pattern)?;
    let pieces = rewrite_pieces(rewrite, regex.captures_len()).ok_or(DIALECT)?;
    let expand = |groups: &Captures| -> String {
        let piece = |&(text, group): &(&str, Option<usize>)| {
            [text, group.and_then(|it| groups.get(it)).map_or("", |it| it.as_str())].concat()
        };
        pieces.iter().map(piece).collect()
    };
    call.charge(call.inputs[0].byte_size(), 16 * (pattern.len() + rewrite.len()))?;
    let max = usize::from(!call.flag("replace_global")?);
    each(call, |string| Ok(regex.replacen(as_text(string)?, max, &expand).into_owned().into()))
}

/// Splits a rewrite string into literal text, each piece with the group reference, such as `\1`, that follows it.
fn rewrite_pieces(mut rewrite: &str, groups: usize) -> Option<Vec<(&str, Option<usize>)>> {
    let mut pieces = Vec::new();
    while let Some(at) = rewrite.find('\\') {
        pieces.push(match rewrite.get(at + 1..at + 2)? {
            "\\" => (&rewrite[..=at], None),
            digit => (&rewrite[..at], Some(digit.parse().ok().filter(|&group| group < groups)?)),
        });
        rewrite = &rewrite[at + 2..];
    }
    pieces.push((rewrite, None));
    Some(pieces)
}

pub(crate) fn split(call: &Call) -> Result<Vec<Tensor>> {
    require_shapes(call.inputs[0].rank() == 1)?;
    let (separator, mut words, mut lengths) = (call.string(1)?, Vec::new(), Vec::new());
    for string in call.strings(0)? {
        let parts: Vec<&[u8]> = match call.op() {
            Op::StringSplitV2 => split_at_separator(string, separator, call.int("maxsplit")?),
            _ if separator.is_empty() || string.is_empty() => string.chunks(1).collect(),
            _ => {
                let keeps_empty = !call.flag("skip_empty")?;
                string.split(|byte| separator.contains(byte)).filter(|part| keeps_empty || !part.is_empty()).collect()
            }
        };
        call.reserve(parts.len(), size_of::<Bytes>() + 2 * size_of::<i64>())?;
        lengths.push(parts.len());
        words.extend(parts.into_iter().map(|part| string.slice_ref(part)));
    }
    let [indices, shape] = sparse_rows(&lengths);
    Ok(vec![indices, Tensor::from_strings(&[words.len()], words)?, shape])
}

/// Nearly Python's `str.split`. An empty separator splits at runs of white space.
fn split_at_separator<'a>(mut rest: &'a [u8], separator: &[u8], max_splits: i64) -> Vec<&'a [u8]> {
    let mut parts = Vec::new();
    loop {
        let is_last = parts.len() as i64 == max_splits;
        if separator.is_empty() && max_splits != 0 {
            rest = &rest[rest.iter().take_while(|byte| is_space(byte)).count()..];
            if rest.is_empty() && !is_last {
                return parts;
            }
        }
        let end = match separator.len() {
            _ if is_last => None,
            0 => rest.iter().position(is_space).or(Some(rest.len())),
            length => rest.windows(length).position(|window| window == separator),
        };
        parts.push(&rest[..end.unwrap_or(rest.len())]);
        let Some(end) = end else { return parts };
        rest = &rest[end + separator.len()..];
    }
}

pub(crate) fn join(call: &Call) -> Result<Tensor> {
    let shape = call.inputs.iter().map(Tensor::shape).find(|shape| !shape.is_empty()).unwrap_or(&[]);
    require_shapes(call.inputs.iter().all(|input| input.rank() == 0 || input.shape() == shape))?;
    let columns = (0..call.inputs.len()).map(|input| call.strings(input)).collect::<Result<Vec<_>>>()?;
    let separator = call.operation.bytes("separator").map_or(&[][..], |separator| separator);
    let joined = |at: usize| columns.iter().map(|it| &it[at % it.len()][..]).collect::<Vec<_>>().join(separator);
    call.string_tensor(shape, (0..shape.iter().product()).map(|at| Ok(joined(at).into())))
}
