//! Between encoded text and code points.

use bytes::Bytes;
use grapline_ir::{Op, Tensor};

use super::edit::each;
use crate::{
    Call, EvalError,
    call::BAD_ATTR,
    error::{Result, require, require_shapes},
    features::ragged::{row_splits, splits_of},
};

const MALFORMED: &str = "a string is not valid Unicode";

/// What the attrs say to do with a malformed character.
struct Errors {
    is_strict: bool,
    /// `None` drops the character.
    replacement: Option<char>,
    replaces_controls: bool,
}

impl Errors {
    fn of(call: &Call) -> Result<Self> {
        let (errors, code) = (call.text("errors")?, call.int("replacement_char")?);
        require(matches!(errors, "strict" | "replace" | "ignore"), "errors is invalid")?;
        let replacement = u32::try_from(code).ok().and_then(char::from_u32).ok_or(BAD_ATTR)?;
        Ok(Self {
            is_strict: errors == "strict",
            replacement: (errors != "ignore").then_some(replacement),
            replaces_controls: call.operation.flag("replace_control_characters") == Some(true),
        })
    }

    /// The characters of a string, each with its byte offset.
    fn decoded(&self, call: &Call, string: &[u8]) -> Result<Vec<(usize, char)>> {
        if !matches!(&call.text("input_encoding")?.to_lowercase()[..], "utf-8" | "utf8") {
            return Err(EvalError::Unsupported("an input encoding other than UTF-8"));
        }
        call.reserve(string.len(), 2 * size_of::<(usize, char)>())?;
        let (mut characters, mut start) = (Vec::new(), 0);
        for chunk in string.utf8_chunks() {
            for (at, character) in chunk.valid().char_indices() {
                let kept = if self.replaces_controls && character < ' ' { self.replacement } else { Some(character) };
                characters.extend(kept.map(|character| (start + at, character)));
            }
            start += chunk.valid().len();
            if !chunk.invalid().is_empty() {
                require(!self.is_strict, MALFORMED)?;
                characters.extend(self.replacement.map(|character| (start, character)));
            }
            start += chunk.invalid().len();
        }
        Ok(characters)
    }
}

fn encoded(call: &Call, text: String) -> Result<Bytes> {
    match call.text("output_encoding")? {
        "UTF-8" => Ok(text.into()),
        "UTF-16-BE" => Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        "UTF-32-BE" => Ok(text.chars().flat_map(|character| u32::from(character).to_be_bytes()).collect()),
        _ => Err(BAD_ATTR),
    }
}

/// `UnicodeDecode` and `UnicodeDecodeWithOffsets`.
pub(crate) fn decode(call: &Call) -> Result<Vec<Tensor>> {
    let errors = Errors::of(call)?;
    let rows = call.strings(0)?.iter().map(|string| errors.decoded(call, string)).collect::<Result<Vec<_>>>()?;
    let splits = splits_of(call, call.dtype("Tsplits")?, &rows.iter().map(Vec::len).collect::<Vec<_>>())?;
    let (offsets, codes) = rows.iter().flatten().map(|&(at, character)| (at as i64, character as i32)).unzip();
    let mut outputs = vec![splits, Tensor::vector::<i32>(codes)];
    outputs.extend((call.op() == Op::UnicodeDecodeWithOffsets).then(|| Tensor::vector::<i64>(offsets)));
    Ok(outputs)
}

pub(crate) fn encode(call: &Call) -> Result<Tensor> {
    let (errors, codes) = (Errors::of(call)?, call.vector(0)?);
    let splits = row_splits(call, 1, codes.len())?;
    require_shapes(splits.last() == Some(&codes.len()))?;
    let character = |&code: &i64| match u32::try_from(code).ok().and_then(char::from_u32) {
        Some(character) => Ok(Some(character)),
        None => require(!errors.is_strict, MALFORMED).map(|()| errors.replacement),
    };
    let row = |pair: &[usize]| {
        let characters = codes[pair[0]..pair[1]].iter().map(character).filter_map(Result::transpose);
        encoded(call, characters.collect::<Result<_>>()?)
    };
    call.string_tensor(&[splits.len() - 1], splits.windows(2).map(row))
}

pub(crate) fn transcode(call: &Call) -> Result<Tensor> {
    let errors = Errors::of(call)?;
    each(call, |string| encoded(call, errors.decoded(call, string)?.into_iter().map(|it| it.1).collect()))
}
