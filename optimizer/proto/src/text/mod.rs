//! The text format, to and from the binary one.

use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};

/// Text that is not the message it should be. `line` and `column` count from 1.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct ParseError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// The binary encoding of `text`, which spells a `message`.
pub fn parse(message: &MessageDescriptor, text: &[u8]) -> Result<Vec<u8>, ParseError> {
    DynamicMessage::parse_text_format(message.clone(), &String::from_utf8_lossy(text))
        .map(|parsed| parsed.encode_to_vec())
        .map_err(|error| ParseError { line: 1, column: 1, message: error.to_string() })
}
