//! Lengths and substrings, in bytes or in UTF-8 characters.

use bytes::Bytes;
use grapline_ir::Tensor;

use crate::{
    Call,
    buffer::typed,
    call::BAD_ATTR,
    elementwise::broadcast_shape,
    error::{BAD_INDEX, Result, limit_rank, require_shapes},
    view::View,
};

fn counts_characters(call: &Call) -> Result<bool> {
    match call.text("unit")? {
        "BYTE" => Ok(false),
        "UTF8_CHAR" => Ok(true),
        _ => Err(BAD_ATTR),
    }
}

fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

pub(crate) fn length(call: &Call) -> Result<Tensor> {
    let in_characters = counts_characters(call)?;
    let length =
        |string: &Bytes| string.iter().filter(|&&byte| !in_characters || starts_character(byte)).count() as i32;
    call.reserve(call.inputs[0].count(), size_of::<i32>())?;
    Ok(Tensor::new(call.inputs[0].shape(), call.strings(0)?.iter().map(length).collect()))
}

pub(crate) fn substr(call: &Call) -> Result<Tensor> {
    let (x, in_characters) = (&call.inputs[0], counts_characters(call)?);
    require_shapes(call.inputs[1].shape() == call.inputs[2].shape())?;
    let shape = broadcast_shape(&[x, &call.inputs[1]])?;
    if call.inputs[1].rank() > 0 && call.inputs[1].shape() != x.shape() {
        limit_rank(shape.len(), 2)?;
    }
    let sources = |x: &Tensor| -> Result<Vec<u64>> {
        let positions = Tensor::vector((0..x.count() as u64).collect());
        Ok(typed(&call.viewed(&positions, &View::of(x.shape()).broadcast(&shape))?)?.into_owned())
    };
    let (strings, starts, lengths) = (call.strings(0)?, call.ints(1)?, call.ints(2)?);
    let part = |(string, range): (u64, u64)| {
        let (string, start, length) = (&strings[string as usize], starts[range as usize], lengths[range as usize]);
        call.charge(string.len(), 1)?;
        let is_bound = |&at: &usize| !in_characters || at == 0 || at == string.len() || starts_character(string[at]);
        let bounds: Vec<_> = (0..=string.len()).filter(is_bound).collect();
        let count = bounds.len() as i64 - 1;
        let first = Some(if start < 0 { start + count } else { start }).filter(|it| (0..=count).contains(it));
        let first = first.ok_or(BAD_INDEX)?;
        // A negative length means "to the end" only for bytes.
        let length = match length {
            0.. => length,
            _ if !in_characters => count,
            _ if start < 0 => return Err(BAD_INDEX),
            _ => 0,
        };
        Ok(string.slice(bounds[first as usize]..bounds[first.saturating_add(length).min(count) as usize]))
    };
    call.string_tensor(&shape, sources(x)?.into_iter().zip(sources(&call.inputs[1])?).map(part))
}
