//! Binary to text, in TensorFlow's layout: a line for each value, fields by number, and maps by key.

use std::{borrow::Cow, collections::BTreeMap, fmt, io, ops::Range};

use prost::encoding::WireType;

use super::{
    MAX_DEPTH, format,
    pieces::{Pieces, Span},
    schema::{Field, FieldKind, MESSAGES, Message, Number},
};
use crate::{Rope, wire::WireError};

const BUFFER_SIZE: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum PrintError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the data is damaged: {0}")]
    Damaged(#[from] WireError),
    #[error("messages nest deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
}

/// Something that the binary encoding holds and text cannot.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    UnknownField { message: String, number: u32 },
    NanPayload { message: String, field: String },
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownField { message, number } => write!(f, "the unknown field {number} of {message}"),
            Self::NanPayload { message, field } => write!(f, "the payload of a NaN in {message}.{field}"),
        }
    }
}

/// Streams `binary`, which encodes a `message`, to `writer` as text. Returns what text cannot represent, with counts.
pub fn print(message: &str, binary: Rope, writer: &mut dyn io::Write) -> Result<BTreeMap<Loss, u64>, PrintError> {
    let whole = 0..binary.size();
    let pieces = Pieces::new(binary);
    let mut printer = Printer { pieces: &pieces, writer, out: Vec::new(), losses: BTreeMap::new() };
    printer.fields(Message::named(message), [whole], 0)?;
    printer.writer.write_all(&printer.out)?;
    Ok(printer.losses)
}

struct Printer<'a> {
    pieces: &'a Pieces,
    writer: &'a mut dyn io::Write,
    out: Vec<u8>,
    losses: BTreeMap<Loss, u64>,
}

impl<'a> Printer<'a> {
    /// Prints the one message that a parser would merge from `parts`.
    fn fields(
        &mut self,
        message: &'a Message,
        parts: impl IntoIterator<Item = Range<usize>>,
        depth: usize,
    ) -> Result<(), PrintError> {
        let mut found = Vec::new();
        parts.into_iter().try_for_each(|part| self.split(message, part, &mut found))?;
        found.sort_by_key(|(field, _)| field.slot);
        // In a `oneof`, setting another field discards the earlier ones.
        let slots = found.chunk_by(|(a, _), (b, _)| a.slot == b.slot);
        let mut groups: Vec<_> =
            slots.filter_map(|slot| slot.chunk_by(|(a, _), (b, _)| a.number == b.number).next_back()).collect();
        groups.sort_by_key(|group| group[0].0.number);
        for group in groups {
            let (field, spans) = (group[0].0, group.iter().map(|(_, span)| span));
            let mut payloads = spans.map(|span| span.payload.clone());
            match field.kind {
                FieldKind::Message(index) if field.is_map => {
                    let entries = self.by_key(&MESSAGES[index], payloads)?;
                    entries.into_iter().try_for_each(|entry| self.message(field, index, &[entry], depth))?;
                }
                FieldKind::Message(index) if field.is_repeated => {
                    payloads.try_for_each(|payload| self.message(field, index, &[payload], depth))?;
                }
                FieldKind::Message(index) => self.message(field, index, &payloads.collect::<Vec<_>>(), depth)?,
                _ => {
                    let overridden = if field.is_repeated { 0 } else { group.len() - 1 };
                    payloads.skip(overridden).try_for_each(|payload| self.scalars(message, field, payload, depth))?;
                }
            }
        }
        Ok(())
    }

    /// Adds the known fields of `part` to `found`, and counts the others as lost.
    fn split(
        &mut self,
        message: &'a Message,
        mut part: Range<usize>,
        found: &mut Vec<(&'a Field, Span)>,
    ) -> Result<(), WireError> {
        while !part.is_empty() {
            let span = self.pieces.first_field(part.clone())?;
            part.start = span.payload.end;
            match message.fields.iter().find(|field| is_of(&span, field)) {
                Some(field) => found.push((field, span)),
                None => self.record_loss(Loss::UnknownField { message: message.path.to_owned(), number: span.number }),
            }
        }
        Ok(())
    }

    /// The entries of a map in order, with only the last of each key.
    fn by_key(
        &self,
        entry: &Message,
        payloads: impl Iterator<Item = Range<usize>>,
    ) -> Result<Vec<Range<usize>>, WireError> {
        let (key_field, mut entries) = (&entry.fields[0], BTreeMap::new());
        for payload in payloads {
            let (mut key, mut rest) = ((0, Cow::default()), payload.clone());
            while !rest.is_empty() {
                let span = self.pieces.first_field(rest.clone())?;
                rest.start = span.payload.end;
                if is_of(&span, key_field) {
                    let bytes = self.pieces.get(span.payload);
                    match &key_field.kind {
                        FieldKind::Number(number) => key.0 = format::take_bits(&mut &bytes[..], number)?,
                        _ => key.1 = bytes,
                    }
                }
            }
            entries.insert(key, payload);
        }
        Ok(entries.into_values().collect())
    }

    fn message(&mut self, field: &Field, index: usize, parts: &[Range<usize>], depth: usize) -> Result<(), PrintError> {
        if depth >= MAX_DEPTH {
            return Err(PrintError::TooDeep);
        }
        self.start_line(depth, field.name, " {\n")?;
        self.fields(&MESSAGES[index], parts.iter().cloned(), depth + 1)?;
        Ok(self.start_line(depth, "", "}\n")?)
    }

    /// Prints a string, a number, or each number of a packed run.
    fn scalars(
        &mut self,
        message: &Message,
        field: &Field,
        payload: Range<usize>,
        depth: usize,
    ) -> Result<(), PrintError> {
        let bytes = self.pieces.get(payload);
        match &field.kind {
            FieldKind::Number(number) => self.numbers(message, field, number, &bytes, depth),
            FieldKind::String if str::from_utf8(&bytes).is_err() => Err(WireError::NotUtf8.into()),
            _ if field.omits_default && bytes.is_empty() => Ok(()),
            _ => {
                self.start_line(depth, field.name, ": \"")?;
                for chunk in bytes.chunks(BUFFER_SIZE) {
                    format::escaped(&mut self.out, chunk);
                    self.flush_if_full()?;
                }
                self.out.extend_from_slice(b"\"\n");
                Ok(())
            }
        }
    }

    fn numbers(
        &mut self,
        message: &Message,
        field: &Field,
        number: &Number,
        mut rest: &[u8],
        depth: usize,
    ) -> Result<(), PrintError> {
        while !rest.is_empty() {
            let bits = format::take_bits(&mut rest, number)?;
            if format::has_nan_payload(number, bits) {
                self.record_loss(Loss::NanPayload { message: message.path.to_owned(), field: field.name.to_owned() });
            }
            if !(field.omits_default && bits == 0) {
                self.start_line(depth, field.name, ": ")?;
                format::number(&mut self.out, number, bits);
                self.out.push(b'\n');
            }
        }
        Ok(())
    }

    fn start_line(&mut self, depth: usize, name: &str, punctuation: &str) -> io::Result<()> {
        self.flush_if_full()?;
        self.out.resize(self.out.len() + 2 * depth, b' ');
        self.out.extend_from_slice(name.as_bytes());
        self.out.extend_from_slice(punctuation.as_bytes());
        Ok(())
    }

    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.out.len() >= BUFFER_SIZE {
            self.writer.write_all(&self.out)?;
            self.out.clear();
        }
        Ok(())
    }

    fn record_loss(&mut self, loss: Loss) {
        *self.losses.entry(loss).or_default() += 1;
    }
}

/// As in protobuf's parsers, a known number with another wire type is an unknown field.
fn is_of(span: &Span, field: &Field) -> bool {
    let is_delimited = span.wire_type == WireType::LengthDelimited;
    span.number == field.number
        && match &field.kind {
            FieldKind::Number(number) => span.wire_type == number.wire_type() || field.is_repeated && is_delimited,
            _ => is_delimited,
        }
}
