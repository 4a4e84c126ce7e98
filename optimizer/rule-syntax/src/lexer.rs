//! Splits an expression into tokens.

use crate::{Error, Place};

/// Longer ones first.
const SYMBOLS: [&str; 23] = [
    "**", "==", "!=", "<=", ">=", "//", "(", ")", "[", "]", ",", ":", ".", "=", "<", ">", "+", "-", "*", "/", "%", "|",
    "@",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Token<'a> {
    /// A name or a keyword.
    Word(&'a str),
    Symbol(&'a str),
    Int(i64),
    Float(f64),
    Text(&'a str),
    End,
}

/// The last is [`Token::End`].
pub(crate) fn tokens(text: &str, ordinal: usize) -> Result<Vec<(Token<'_>, Place)>, Error> {
    let (mut rest, mut tokens) = (text.trim_start(), Vec::new());
    let is_in_word = |it: char| it.is_ascii_alphanumeric() || it == '_';
    loop {
        let place = Place { ordinal, offset: Some(text.len() - rest.len()) };
        let (token, length) = match rest.chars().next() {
            None => return Ok(tokens.into_iter().chain([(Token::End, place)]).collect()),
            Some(quote @ ('"' | '\'')) => match rest[1..].split_once(quote) {
                Some((inside, _)) => (Token::Text(inside), inside.len() + 2),
                None => return place.error(format!("this {quote} is never closed")),
            },
            Some(_) if rest.strip_prefix('.').unwrap_or(rest).starts_with(|it: char| it.is_ascii_digit()) => {
                let is_in_number = |&(at, it): &(usize, char)| {
                    is_in_word(it) || it == '.' || matches!(it, '+' | '-') && rest[..at].ends_with(['e', 'E'])
                };
                let number = &rest[..rest.char_indices().take_while(is_in_number).count()];
                match (number.parse(), number.parse()) {
                    (Ok(int), _) => (Token::Int(int), number.len()),
                    (_, Ok(float)) => (Token::Float(float), number.len()),
                    _ => return place.error(format!("{number:?} is not a number")),
                }
            }
            Some(first) if is_in_word(first) => {
                let word = rest.split(|it| !is_in_word(it)).next().unwrap_or(rest);
                (Token::Word(word), word.len())
            }
            Some(first) => match SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
                Some(symbol) => (Token::Symbol(symbol), symbol.len()),
                None => return place.error(format!("{first:?} has no meaning here{}", advice(first))),
            },
        };
        tokens.push((token, place));
        rest = rest[length..].trim_start();
    }
}

fn advice(character: char) -> &'static str {
    match character {
        '\u{2018}'..='\u{201f}' => "; type plain quotes",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => "; type a plain minus sign",
        '&' => "; write and",
        '!' => "; write not",
        '{' => "; write attrs among the operands, as in MatMul(x, w, transpose_b=true)",
        _ => "",
    }
}
