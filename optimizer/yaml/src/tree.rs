//! YAML and JSON as one tree. No other file knows the parsers.

use std::{cell::Cell, fmt};

use serde::{
    Serialize, Serializer,
    de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor},
};

#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    /// Its place among all the keys and values of its document, from which [`Syntax::line_of`] finds its line.
    pub ordinal: usize,
    pub data: Data,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Data {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    List(Vec<Item>),
    /// As written, with any duplicate keys.
    Map(Vec<(Item, Item)>),
}

impl From<Data> for Item {
    fn from(data: Data) -> Self {
        Self { ordinal: 0, data }
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("nothing"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) if text.chars().count() > 80 => f.write_str("a long text"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::List(_) => f.write_str("a list"),
            Self::Map(_) => f.write_str("a map"),
        }
    }
}

/// A parse error, with its line number if known.
#[derive(Debug)]
pub struct TextError {
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for TextError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.iter().try_for_each(|line| write!(f, "line {line}: "))?;
        f.write_str(&self.message)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

impl Syntax {
    pub fn parse(self, text: &str) -> Result<Item, TextError> {
        self.parse_until(text, None)
    }

    /// The parsers report positions only in errors, so this parses again and fails on purpose at the item.
    pub fn line_of(self, text: &str, ordinal: usize) -> Option<usize> {
        self.parse_until(text, Some(ordinal)).err()?.line
    }

    /// The line and column of an item of a YAML text, or of the last character of a `prefix` of its text.
    pub fn place_in_yaml(text: &str, ordinal: usize, prefix: Option<&str>) -> Option<(usize, usize)> {
        let reader = Reader { count: &Cell::new(0), text_bytes: &Cell::new(0), stop: Some(ordinal) };
        let start = reader.deserialize(serde_yaml::Deserializer::from_str(text)).err()?.location()?;
        let lines = (1..).zip(text.lines()).skip(start.line() - 1);
        let all = lines.flat_map(|(line, text)| (1..).zip(text.chars()).map(move |(column, it)| (line, column, it)));
        // Quotes, escapes and folded lines come between the characters of a value.
        let mut written = all.skip(start.column() - 1);
        let wanted = prefix.unwrap_or_default().chars().filter(|it| !it.is_whitespace());
        let last = wanted.map_while(|wanted| written.find(|&(.., it)| it == wanted)).last();
        Some(last.map_or((start.line(), start.column()), |(line, column, _)| (line, column)))
    }

    /// A common mistake at or before the line of an error, which the parser would describe only by its effect.
    fn common_mistake(self, text: &str, error_line: usize) -> Option<(usize, &'static str)> {
        let mut lines = (1..).zip(text.lines()).take_while(|&(number, _)| error_line == 0 || number <= error_line);
        lines.find_map(|(number, line)| {
            let (code, is_here) = (line.split(['#', '"', '\'']).next().unwrap_or_default(), number == error_line);
            let common_mistake = match self {
                _ if code.contains('\u{a0}') => "it has a no-break space; type a plain one",
                _ if is_here && line.starts_with("```") => "take out the Markdown fence",
                Self::Yaml if is_here && line.trim_start_matches(' ').starts_with('\t') => {
                    "indent with spaces, not tabs"
                }
                Self::Json if is_here && line.trim_start().starts_with('/') => {
                    "JSON has no comments; take it out, or write YAML"
                }
                _ => return None,
            };
            Some((number, common_mistake))
        })
    }

    fn parse_until(self, text: &str, stop: Option<usize>) -> Result<Item, TextError> {
        // The YAML parser's time grows with the square of the nesting, which it limits only afterwards.
        if self == Self::Yaml && nesting(text) > MAX_NESTING {
            return Err(TextError { line: None, message: too_deep() });
        }
        let reader = Reader { count: &Cell::new(0), text_bytes: &Cell::new(0), stop };
        let syntax_error = |language, error: &dyn fmt::Display, (line, column)| {
            let place = format!(" at line {line} column {column}");
            let error = error.to_string().replacen(&place, &format!(" at column {column}"), 1);
            let (line, error) = match self.common_mistake(text, line) {
                Some((line, common_mistake)) => (line, common_mistake.to_owned()),
                // serde_yaml's words for two of its limits.
                None if error.starts_with("recursion limit") => (line, too_deep()),
                None if error.starts_with("repetition limit") => {
                    (line, "its aliases are used past the limit of 100 times for each value in the file".to_owned())
                }
                None => (line, error),
            };
            TextError { line: (line > 0).then_some(line), message: format!("this is not valid {language}: {error}") }
        };
        match self {
            Self::Json => {
                let mut parser = serde_json::Deserializer::from_str(text);
                let item = reader.deserialize(&mut parser).and_then(|item| parser.end().map(|()| item));
                item.map_err(|error| syntax_error("JSON", &error, (error.line(), error.column())))
            }
            Self::Yaml => reader.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
                syntax_error("YAML", &error, error.location().map_or((0, 0), |place| (place.line(), place.column())))
            }),
        }
    }
}

const MAX_NESTING: usize = 128;
/// Aliases let a small YAML file expand into a huge one.
const MAX_ITEMS: usize = 1 << 20;
const MAX_TEXT_BYTES: usize = 32 << 20;

fn too_deep() -> String {
    format!("it nests past the limit of {MAX_NESTING} levels")
}

/// The text of a file, with plain line endings, if it is small enough to be a `noun`.
pub fn text_of(bytes: &[u8], noun: &str) -> Result<String, String> {
    check_size(bytes, noun)?;
    // A comment on a line of its own may be in any legacy encoding; a value that is would be misread.
    let lines =
        bytes.split_inclusive(|&byte| byte == b'\n').zip(1..).map(|(line, number)| match str::from_utf8(line) {
            Ok(line) => Ok(line),
            Err(_) if line.trim_ascii_start().starts_with(b"#") => Ok("\n"),
            Err(_) if bytes.iter().any(|&byte| byte < b'\t') => {
                Err(format!("this is not a {noun}, which is a YAML file"))
            }
            Err(_) => Err(format!("line {number}: this is not UTF-8; save the file in that encoding")),
        });
    Ok(lines.collect::<Result<String, _>>()?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Anything larger is a model given by mistake, and is not worth a parser's time.
pub fn check_size(bytes: &[u8], noun: &str) -> Result<(), String> {
    const MAX_BYTES: usize = 16 << 20;
    match bytes.len() {
        ..=MAX_BYTES => Ok(()),
        _ => Err(format!("this is not a {noun}: it is larger than {} MiB", MAX_BYTES >> 20)),
    }
}

fn nesting(text: &str) -> usize {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"[{".contains(&byte))).saturating_sub(usize::from(b"]}".contains(&byte)));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    count: &'a Cell<usize>,
    text_bytes: &'a Cell<usize>,
    stop: Option<usize>,
}

impl Reader<'_> {
    fn item<E: de::Error>(self, data: impl FnOnce() -> Result<Data, E>) -> Result<Item, E> {
        let ordinal = self.count.replace(self.count.get() + 1);
        if ordinal == self.stop.unwrap_or(MAX_ITEMS) {
            return Err(E::custom(format!("it is past the limit of {MAX_ITEMS} values")));
        }
        Ok(Item { ordinal, data: data()? })
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Item;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Item, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($($value:ident: $type:ty)?) => $data:expr;)*) => {
        $(fn $visit<E: de::Error>(self $(, $value: $type)?) -> Result<Item, E> {
            self.item(|| Ok($data))
        })*
    };
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Item;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a tag")
    }

    scalars! {
        visit_none() => Data::Null;
        visit_unit() => Data::Null;
        visit_bool(value: bool) => Data::Bool(value);
        visit_i64(value: i64) => Data::Int(value.into());
        visit_u64(value: u64) => Data::Int(value.into());
        visit_i128(value: i128) => Data::Int(value);
        visit_u128(value: u128) => value.try_into().map_or(Data::Float(value as f64), Data::Int);
        visit_f64(value: f64) => Data::Float(value);
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Item, E> {
        self.text_bytes.update(|bytes| bytes + value.len());
        if self.text_bytes.get() > MAX_TEXT_BYTES {
            return Err(E::custom(format!("its aliases expand past the limit of {} MiB", MAX_TEXT_BYTES >> 20)));
        }
        self.item(|| Ok(Data::Text(value.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Item, A::Error> {
        let items = std::iter::from_fn(|| items.next_element_seed(self).transpose());
        self.item(|| items.collect::<Result<_, _>>().map(Data::List))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Item, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_entry_seed(self, self).transpose());
        self.item(|| entries.collect::<Result<_, _>>().map(Data::Map))
    }
}

impl Item {
    pub fn to_yaml(&self) -> String {
        serde_yaml::to_string(self).expect("YAML can hold any tree")
    }
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.data {
            Data::Null => serializer.serialize_unit(),
            Data::Bool(value) => value.serialize(serializer),
            Data::Int(value) => value.serialize(serializer),
            Data::Float(value) => value.serialize(serializer),
            Data::Text(text) => text.serialize(serializer),
            Data::List(items) => items.serialize(serializer),
            Data::Map(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}
