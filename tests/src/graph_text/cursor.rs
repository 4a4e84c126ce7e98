//! Reads one line, piece by piece.

use super::Result;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn is_done(&self) -> bool {
        self.0.trim().is_empty()
    }

    pub fn sees(&self, text: &str) -> bool {
        self.0.trim_start().starts_with(text)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.0.trim_start().strip_prefix(text).map(|rest| self.0 = rest).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(format!("expected {text:?} at {:?}", self.0)) }
    }

    /// A name or a number.
    pub fn word(&mut self) -> Result<&'a str> {
        let text = self.0.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && !"_./-+".contains(c)).unwrap_or(text.len());
        self.0 = &text[end..];
        if end > 0 { Ok(&text[..end]) } else { Err(format!("expected a word at {text:?}")) }
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        let word = self.word()?;
        word.parse().map_err(|_| format!("{word:?} is not a value of the right type"))
    }

    /// Text in double quotes, without escapes.
    pub fn quoted(&mut self) -> Result<&'a str> {
        self.expect("\"")?;
        let (text, rest) = self.0.split_once('"').ok_or("a quote is not closed")?;
        self.0 = rest;
        Ok(text)
    }

    /// Items up to `close`, with or without commas between them.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            self.eat(",");
        }
        Ok(items)
    }
}
