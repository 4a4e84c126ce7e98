//! Numbers to text and back.

use std::str::FromStr;

use grapline_ir::{Bool, DType, Element, Op, Tensor};

use super::edit::stripped;
use crate::{
    Call, EvalError,
    buffer::typed,
    call::{dims, size},
    error::{NO_DTYPE, Result, require},
    number::with_type,
};

pub(crate) fn parse(call: &Call) -> Result<Tensor> {
    with_type!(call.dtype("out_type")?, T, parsed::<T>(call), F32 f32, F64 f64, I32 i32, I64 i64, U32 u32, U64 u64)
}

fn parsed<T: Element + FromStr>(call: &Call) -> Result<Tensor> {
    let number = |string: &[u8]| match str::from_utf8(stripped(string)).ok().and_then(|text| text.parse().ok()) {
        Some(number) => Ok(number),
        None if string.windows(2).any(|pair| pair.eq_ignore_ascii_case(b"0x")) && T::DTYPE.is_float() => {
            Err(EvalError::Unsupported("hexadecimal floats"))
        }
        None => Err(EvalError::Invalid("a string is not a number")),
    };
    let numbers = call.strings(0)?.iter().map(|string| number(string)).collect::<Result<Vec<T>>>()?;
    Ok(Tensor::new(call.inputs[0].shape(), numbers))
}

/// `AsString`, which formats as C's `printf` does.
pub(crate) fn format(call: &Call) -> Result<Tensor> {
    const LONGEST: i64 = 1 << 12;
    let (x, precision, width, fill) = (&call.inputs[0], call.int("precision")?, call.int("width")?, call.text("fill")?);
    if !matches!(fill, "" | "0") || precision.max(width) > LONGEST {
        return Err(EvalError::Unsupported("this format"));
    }
    let (digits, width) = (usize::try_from(precision).unwrap_or(6), usize::try_from(width).unwrap_or(0));
    let (is_scientific, is_shortest) = (call.flag("scientific")?, call.flag("shortest")?);
    require(!(is_scientific && is_shortest), "both scientific and shortest are set")?;
    require(x.dtype().is_float() || precision < 0 && !is_scientific && !is_shortest, "only floats have a precision")?;
    call.reserve(x.count(), size_of::<String>() + digits + 32)?;
    let texts: Vec<String> = match x.dtype() {
        DType::Bool => typed::<Bool>(x)?.iter().map(|value| value.get().to_string()).collect(),
        DType::U64 => typed::<u64>(x)?.iter().map(u64::to_string).collect(),
        dtype if dtype.is_integer() => call.ints_of_any_width(0)?.iter().map(i64::to_string).collect(),
        _ if is_shortest => call.floats(0)?.into_iter().map(|it| shortest(it, digits.max(1))).collect(),
        _ => call.floats(0)?.into_iter().map(|it| float(it, digits, is_scientific)).collect(),
    };
    let padded = |text: String| match text.strip_prefix('-') {
        _ if x.dtype() == DType::Bool => text,
        _ if fill.is_empty() || !text.ends_with(|last: char| last.is_ascii_digit()) => format!("{text:>width$}"),
        Some(digits) => format!("-{digits:0>0$}", width.saturating_sub(1)),
        None => format!("{text:0>width$}"),
    };
    call.string_tensor(x.shape(), texts.into_iter().map(|text| Ok(padded(text).into())))
}

fn float(value: f64, digits: usize, is_scientific: bool) -> String {
    if value.is_nan() {
        return if value.is_sign_negative() { "-nan" } else { "nan" }.to_owned();
    }
    let text = if is_scientific { format!("{value:.digits$e}") } else { format!("{value:.digits$}") };
    match text.split_once('e').and_then(|(front, exponent)| Some((front, exponent.parse::<i32>().ok()?))) {
        Some((front, exponent)) => format!("{front}e{exponent:+03}"),
        None => text,
    }
}

/// As C's `%g`: this many significant digits, without trailing zeros.
pub(super) fn shortest(value: f64, digits: usize) -> String {
    let trimmed = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let scientific = float(value, digits - 1, true);
    let Some((front, exponent)) = scientific.split_once('e') else { return scientific };
    match exponent.parse::<isize>() {
        Ok(power) if (-4..digits as isize).contains(&power) => {
            trimmed(&float(value, (digits as isize - 1 - power) as usize, false))
        }
        _ => format!("{}e{exponent}", trimmed(front)),
    }
}

/// `DecodeRaw` and `DecodePaddedRaw`: the bytes of each string as numbers.
pub(crate) fn decode_raw(call: &Call) -> Result<Tensor> {
    let (strings, dtype, pads) = (call.strings(0)?, call.dtype("out_type")?, call.op() == Op::DecodePaddedRaw);
    let length = if pads { size(call.scalar(1)?)? } else { strings.first().map_or(0, |first| first.len()) };
    let (width, fits) =
        (dtype.size().ok_or(NO_DTYPE)?, if pads { length > 0 } else { strings.iter().all(|it| it.len() == length) });
    require(fits && length.is_multiple_of(width), "a string has the wrong length")?;
    let mut out = call.zeros(dtype, &dims(&[call.inputs[0].shape(), &[length / width]]))?;
    for (row, string) in out.bytes.chunks_mut(length.max(1)).zip(strings) {
        let kept = string.len().min(length);
        row[..kept].copy_from_slice(&string[..kept]);
    }
    if !call.flag("little_endian")? {
        out.bytes.chunks_mut(if dtype.is_complex() { width / 2 } else { width }).for_each(<[u8]>::reverse);
    }
    out.finish()
}
