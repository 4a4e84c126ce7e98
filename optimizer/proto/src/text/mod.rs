//! The text format, to and from the binary one, for any message of the schema.
//!
//! Both directions go field by field, with no tree in between. prost-reflect's text format builds one, which triples
//! the peak memory of reading a graph, overflows the stack on deep nesting, and has its maps in hash order.

mod format;
mod lexer;
mod literal;
mod parse;
mod pieces;
mod print;
mod schema;

pub use lexer::first_word;
pub use parse::{ParseError, parse, starts_like};
pub use print::{Loss, PrintError, print};

/// How deep messages may nest. Protobuf's own parsers stop here too.
const MAX_DEPTH: usize = 100;
