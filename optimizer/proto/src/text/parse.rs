//! Text to binary.

use prost::encoding::{WireType, encode_key};

use super::{
    MAX_DEPTH,
    lexer::{Lexer, first_word, quoted},
    literal,
    schema::{Field, FieldKind, MESSAGES, Message, Number},
};
use crate::{did_you_mean, wire};

const ANY: &str = "google.protobuf.Any";

/// Invalid text format. `line` and `column` count from 1.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct ParseError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// Converts `text` to the binary encoding of a `message` such as `"GraphDef"`. Fields keep their order.
pub fn parse(message: &str, text: &[u8]) -> Result<Vec<u8>, ParseError> {
    let mut parser = Parser { lexer: Lexer::new(text), out: vec![], given: vec![], run: None };
    parser.fields(Message::named(message), 0)?;
    match parser.lexer.peek() {
        None => Ok(parser.out),
        Some(_) => Err(parser.lexer.expected("a field name")),
    }
}

/// Whether the first word of `text` names a field of `message`.
pub fn starts_like(message: &str, text: &[u8]) -> bool {
    let word = first_word(text);
    Message::named(message).fields.iter().any(|field| field.name == word)
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    out: Vec<u8>,
    /// The non-repeated fields seen so far, in all open messages.
    given: Vec<&'a Field>,
    /// The packed field that is still open at the end of `out`, and where its payload starts.
    run: Option<(u32, usize)>,
}

impl<'a> Parser<'a> {
    /// Parses fields for as long as a name comes next.
    fn fields(&mut self, message: &'a Message, depth: usize) -> Result<(), ParseError> {
        let outer = self.given.len();
        loop {
            let start = self.lexer.offset();
            let name = self.lexer.word();
            if name.is_empty() {
                break;
            }
            let field = message.fields.iter().find(|field| field.name == name);
            let field = field.ok_or_else(|| self.lexer.error_at(start, no_such_field(message, name)))?;
            if let Some(earlier) = self.given[outer..].iter().find(|earlier| earlier.slot == field.slot) {
                return Err(self.lexer.error_at(start, duplicate_field(message, earlier, field)));
            }
            if self.run.is_some_and(|(number, _)| number != field.number) {
                self.close_run();
            }
            let size_before = self.out.len();
            self.values(field, depth)?;
            if !field.is_repeated && self.out.len() > size_before {
                self.given.push(field);
            }
            let _ = self.lexer.eat(b',') || self.lexer.eat(b';');
        }
        self.close_run();
        self.given.truncate(outer);
        Ok(())
    }

    /// Parses what follows a field's name: one value, or a list.
    fn values(&mut self, field: &Field, depth: usize) -> Result<(), ParseError> {
        if !self.lexer.eat(b':') && !matches!(field.kind, FieldKind::Message(_)) {
            return Err(self.lexer.expected(&format!("':' after {:?}", field.name)));
        }
        if !(field.is_repeated && self.lexer.eat(b'[')) {
            return self.value(field, depth);
        }
        while !self.lexer.eat(b']') {
            self.value(field, depth)?;
            if !self.lexer.eat(b',') && self.lexer.peek() != Some(b']') {
                return Err(self.lexer.expected("',' or ']'"));
            }
        }
        Ok(())
    }

    fn value(&mut self, field: &Field, depth: usize) -> Result<(), ParseError> {
        match &field.kind {
            FieldKind::Message(index) => self.message(field, &MESSAGES[*index], depth + 1),
            FieldKind::String | FieldKind::Bytes => self.string(field),
            FieldKind::Number(number) => self.number(field, number),
        }
    }

    fn message(&mut self, field: &Field, message: &'a Message, depth: usize) -> Result<(), ParseError> {
        let start = self.lexer.offset();
        let closing = match () {
            () if self.lexer.eat(b'{') => b'}',
            () if self.lexer.eat(b'<') => b'>',
            () => return Err(self.lexer.expected(&format!("'{{' after {:?}", field.name))),
        };
        if depth > MAX_DEPTH {
            return Err(self.lexer.error_at(start, format!("messages nest deeper than the limit of {MAX_DEPTH}")));
        }
        let payload = self.open(field.number);
        match message.path == ANY && self.lexer.peek() == Some(b'[') {
            true => self.expanded_any(message, depth)?,
            false => self.fields(message, depth)?,
        }
        self.close(payload);
        match self.lexer.peek() {
            _ if self.lexer.eat(closing) => Ok(()),
            None => Err(self
                .lexer
                .error_at(start, format!("this {:?} is never closed; is the file truncated?", field.name))),
            Some(_) => Err(self.lexer.expected(&format!("a field name or {:?}", char::from(closing)))),
        }
    }

    /// Parses `[type.googleapis.com/tensorflow.Name] { ... }`, which sets both fields of an `Any`.
    fn expanded_any(&mut self, any: &'a Message, depth: usize) -> Result<(), ParseError> {
        let [type_url, value] = any.fields else { unreachable!("an Any has two fields") };
        self.lexer.eat(b'[');
        let start = self.lexer.offset();
        let mut url = self.lexer.word().to_owned();
        while self.lexer.eat(b'/') {
            url.extend(["/", self.lexer.word()]);
        }
        if !self.lexer.eat(b']') {
            return Err(self.lexer.expected("']' after the type's URL"));
        }
        let message = url.rsplit_once('/').and_then(|(_, name)| Message::with_full_name(name)).ok_or_else(|| {
            let problem = format!("{} is not a type that grapline knows; save the model in binary", quoted(&url));
            self.lexer.error_at(start, problem)
        })?;
        wire::put_delimited(&mut self.out, type_url.number, url.as_bytes());
        self.lexer.eat(b':');
        self.message(value, message, depth + 1)?;
        let _ = self.lexer.eat(b',') || self.lexer.eat(b';');
        Ok(())
    }

    fn string(&mut self, field: &Field) -> Result<(), ParseError> {
        let (start, size_before) = (self.lexer.offset(), self.out.len());
        let payload = self.open(field.number);
        self.lexer.strings(&mut self.out)?;
        if matches!(field.kind, FieldKind::String) && str::from_utf8(&self.out[payload..]).is_err() {
            return Err(self.lexer.error_at(start, "this string is not UTF-8; save the file in that encoding"));
        }
        match field.omits_default && self.out.len() == payload {
            true => self.out.truncate(size_before),
            false => self.close(payload),
        }
        Ok(())
    }

    fn number(&mut self, field: &Field, number: &Number) -> Result<(), ParseError> {
        let bits = literal::take(&mut self.lexer, number)?;
        if field.omits_default && bits == 0 {
            return Ok(());
        }
        if !field.is_repeated {
            encode_key(field.number, number.wire_type(), &mut self.out);
        } else if self.run.is_none() {
            self.run = Some((field.number, self.open(field.number)));
        }
        match number.wire_type() {
            WireType::ThirtyTwoBit => self.out.extend((bits as u32).to_le_bytes()),
            WireType::SixtyFourBit => self.out.extend(bits.to_le_bytes()),
            _ => wire::put_varint(bits, &mut self.out),
        }
        Ok(())
    }

    /// Starts a delimited field with one byte for its length, which is usually enough. Returns the payload's offset.
    fn open(&mut self, number: u32) -> usize {
        wire::put_header(&mut self.out, number, 0);
        self.out.len()
    }

    fn close(&mut self, payload: usize) {
        match self.out.len() - payload {
            length @ ..0x80 => self.out[payload - 1] = length as u8,
            length => {
                let mut varint = Vec::new();
                wire::put_varint(length as u64, &mut varint);
                self.out.splice(payload - 1..payload, varint);
            }
        }
    }

    fn close_run(&mut self) {
        if let Some((_, payload)) = self.run.take() {
            self.close(payload);
        }
    }
}

fn no_such_field(message: &Message, name: &str) -> String {
    let hint = did_you_mean(name, message.fields.iter().map(|field| field.name));
    format!("{} has no field {}{hint}", message.name(), quoted(name))
}

fn duplicate_field(message: &Message, earlier: &Field, field: &Field) -> String {
    let message = message.name();
    match earlier.number == field.number {
        true => format!("{:?} is given twice in one {message}; remove one", field.name),
        false => format!("one {message} cannot have both {:?} and {:?}; remove one", earlier.name, field.name),
    }
}
