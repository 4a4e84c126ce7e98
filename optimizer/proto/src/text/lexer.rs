//! Words, symbols and quoted strings. The text is bytes, so a comment may be in any encoding.

use super::ParseError;

/// The first word of `text` after any comments, which hints at the type of the message.
pub fn first_word(text: &[u8]) -> &str {
    Lexer::new(text).word()
}

pub(super) struct Lexer<'a> {
    text: &'a [u8],
    /// Always at a token, or at the end.
    offset: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let mut lexer = Self { text, offset: 0 };
        lexer.advance(0);
        lexer
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.text.get(self.offset).copied()
    }

    /// Consumes `symbol` if it comes next.
    #[inline]
    pub fn eat(&mut self, symbol: u8) -> bool {
        let is_next = self.peek() == Some(symbol);
        if is_next {
            self.advance(1);
        }
        is_next
    }

    /// Consumes a name or an unsigned number. Empty if something else comes next.
    #[inline]
    pub fn word(&mut self) -> &'a str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline]
    fn peek_word(&self) -> &'a str {
        let rest = &self.text[self.offset..];
        let is_number = matches!(rest.first(), Some(b'0'..=b'9' | b'.'));
        let mut length = 0;
        while let Some(&byte) = rest.get(length) {
            let signs_exponent = || is_number && matches!(byte, b'-' | b'+') && matches!(rest[length - 1], b'e' | b'E');
            if !(byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.') || signs_exponent()) {
                break;
            }
            length += 1;
        }
        str::from_utf8(&rest[..length]).unwrap_or_default()
    }

    /// Consumes one or more quoted strings, and appends their unescaped contents.
    pub fn strings(&mut self, out: &mut Vec<u8>) -> Result<(), ParseError> {
        if !matches!(self.peek(), Some(b'"' | b'\'')) {
            return Err(self.expected("a string in quotes"));
        }
        while let Some(quote @ (b'"' | b'\'')) = self.peek() {
            let mut rest = &self.text[self.offset + 1..];
            loop {
                match *rest {
                    // Most of a weight is octal escapes.
                    [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                        out.push((high & 7) << 6 | (middle & 7) << 3 | low & 7);
                        rest = &rest[4..];
                    }
                    [b'\\', _, ..] => {
                        let (offset, problem) =
                            (self.text.len() - rest.len(), r"this is not a valid escape; write a backslash as \\");
                        rest = unescape(&rest[1..], out).ok_or_else(|| self.error_at(offset, problem))?;
                    }
                    [] | [b'\\'] => {
                        return Err(self.error_at(self.offset, "the file ends inside this string; is it truncated?"));
                    }
                    [b'\n', ..] => {
                        return Err(self.error_at(self.offset, "this string has no closing quote on its line"));
                    }
                    [byte, ..] if byte == quote => break,
                    [byte, ..] => {
                        out.push(byte);
                        rest = &rest[1..];
                    }
                }
            }
            self.advance(self.text.len() - rest.len() + 1 - self.offset);
        }
        Ok(())
    }

    /// Skips `length` bytes, and then white space and comments.
    #[inline]
    fn advance(&mut self, length: usize) {
        self.offset += length;
        while let Some(byte) = self.peek() {
            match byte {
                b' ' | b'\t'..=b'\r' => self.offset += 1,
                b'#' => {
                    let rest = self.text[self.offset..].iter();
                    self.offset += rest.take_while(|byte| !matches!(byte, b'\n' | b'\r')).count();
                }
                _ => break,
            }
        }
    }

    /// An error for an unexpected next token.
    #[cold]
    pub fn expected(&self, what: &str) -> ParseError {
        let next = &self.text[self.offset..self.text.len().min(self.offset + 4)];
        let found = match (self.peek_word(), String::from_utf8_lossy(next).chars().next()) {
            (_, None) => "the end of the file; is it truncated?".to_owned(),
            ("", Some(symbol)) if symbol.is_ascii() => format!("{symbol:?}"),
            ("", Some(symbol)) => format!("{symbol:?} (U+{:04X})", u32::from(symbol)),
            (word, _) => quoted(word),
        };
        self.error_at(self.offset, format!("expected {what}, found {found}"))
    }

    #[cold]
    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> ParseError {
        let before = &self.text[..offset];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        let in_line = before.iter().rev().take_while(|&&byte| byte != b'\n');
        let column = 1 + in_line.filter(|&&byte| !matches!(byte, 0x80..0xc0)).count();
        ParseError { line, column, message: message.into() }
    }
}

/// Quotes a word for an error message, truncating a long one.
pub(super) fn quoted(word: &str) -> String {
    const SHOWN: usize = 80;
    format!("\"{word:.SHOWN$}{}\"", if word.len() > SHOWN { "..." } else { "" })
}

/// Decodes the escape after a backslash into `out`, and returns the rest of the text.
fn unescape<'a>(mut rest: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    if let [b'0'..=b'7', ..] = rest {
        out.push(take_digits(&mut rest, 8, 1, 3)?.try_into().ok()?);
        return Some(rest);
    }
    let byte = match *rest.split_off_first()? {
        b'a' => 7,
        b'b' => 8,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 11,
        b'f' => 12,
        b'r' => b'\r',
        byte @ (b'\\' | b'\'' | b'"' | b'?') => byte,
        b'x' | b'X' => take_digits(&mut rest, 16, 1, 2)? as u8,
        letter @ (b'u' | b'U') => {
            let digits = if letter == b'u' { 4 } else { 8 };
            let mut code = take_digits(&mut rest, 16, digits, digits)?;
            if let 0xd800..0xdc00 = code {
                rest = rest.strip_prefix(br"\u")?;
                let pair = [code as u16, take_digits(&mut rest, 16, 4, 4)? as u16];
                code = char::decode_utf16(pair).next()?.ok()?.into();
            }
            out.extend_from_slice(char::from_u32(code)?.encode_utf8(&mut [0; 4]).as_bytes());
            return Some(rest);
        }
        _ => return None,
    };
    out.push(byte);
    Some(rest)
}

fn take_digits(rest: &mut &[u8], radix: u32, fewest: usize, most: usize) -> Option<u32> {
    let digits = rest.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (count, value) = digits.fold((0, 0), |(count, value), digit| (count + 1, value * radix + digit));
    *rest = &rest[count..];
    (count >= fewest).then_some(value)
}
