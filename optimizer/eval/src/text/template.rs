//! `StringFormat`, which prints tensors into a template.

use bytes::Bytes;
use grapline_ir::{DType, Tensor};

use super::numbers::shortest;
use crate::{
    Call,
    elementwise::cast::converted,
    error::{NO_DTYPE, Result, require},
};

/// The short form if it reads back as the same number, and otherwise all digits.
fn float(value: f64, dtype: DType) -> String {
    let (few, all) = if dtype == DType::F64 { (15, 17) } else { (6, 9) };
    let short = shortest(value, few);
    let is_same = if dtype == DType::F64 { short.parse() == Ok(value) } else { short.parse() == Ok(value as f32) };
    if is_same { short } else { shortest(value, all) }
}

fn quoted(string: &[u8]) -> Vec<u8> {
    let escaped = |&byte: &u8| match byte {
        b'\n' | b'\r' | b'\t' | b'"' | b'\'' | b'\\' => byte.escape_ascii().collect(),
        ..b' ' | 0x7f => format!("\\{byte:03o}").into_bytes(),
        _ => vec![byte],
    };
    [b'"'].into_iter().chain(string.iter().flat_map(escaped)).chain([b'"']).collect()
}

struct Printer<'a> {
    call: &'a Call<'a>,
    shape: &'a [usize],
    /// How many entries are shown at each end of an axis.
    edge: usize,
    element: &'a dyn Fn(usize) -> Vec<u8>,
}

impl Printer<'_> {
    /// Prints slice `number` of the axes from `axis` on.
    fn print(&self, axis: usize, number: usize) -> Result<Bytes> {
        let Some(&size) = self.shape.get(axis) else { return Ok((self.element)(number).into()) };
        let (head, breaks) = (self.edge.min(size), self.shape.len() - 1 - axis);
        let mut entries = (0..head).map(|at| self.print(axis + 1, number * size + at)).collect::<Result<Vec<_>>>()?;
        entries.extend((size - head > head).then(|| Bytes::from("...")));
        for at in (size - head).max(head)..size {
            entries.push(self.print(axis + 1, number * size + at)?);
        }
        let gap = if breaks == 0 { " ".to_owned() } else { "\n".repeat(breaks) + &" ".repeat(axis + 1) };
        Ok([b"[", &self.call.join(entries.iter().map(|it| &it[..]), gap.as_bytes())?[..], b"]"].concat().into())
    }
}

fn printed(call: &Call, input: usize) -> Result<Bytes> {
    let x = &call.inputs[input];
    let element: Box<dyn Fn(usize) -> Vec<u8>> = match x.dtype() {
        _ if x.count() == 0 => return Ok("[]".into()),
        DType::String => {
            let strings = call.strings(input)?;
            Box::new(move |at| quoted(&strings[at]))
        }
        dtype if dtype.is_float() => {
            let values = call.floats(input)?;
            Box::new(move |at| float(values[at], dtype).into())
        }
        DType::U64 => return Err(NO_DTYPE),
        _ => {
            let values = converted(call, x, DType::I64)?.to_ints().ok_or(NO_DTYPE)?;
            Box::new(move |at| values[at].to_string().into())
        }
    };
    let edge = usize::try_from(call.int("summarize")?).unwrap_or(usize::MAX);
    Printer { call, shape: x.shape(), edge, element: &element }.print(0, 0)
}

pub(crate) fn format(call: &Call) -> Result<Tensor> {
    let pieces: Vec<_> = call.text("template")?.split(call.text("placeholder")?).collect();
    require(pieces.len() == call.inputs.len() + 1, "the template does not have a placeholder for each input")?;
    let mut text = pieces[0].as_bytes().to_vec();
    for (input, piece) in pieces[1..].iter().enumerate() {
        text.extend(printed(call, input)?.iter().chain(piece.as_bytes()));
    }
    call.string_tensor(&[], [Ok(text.into())].into_iter())
}
