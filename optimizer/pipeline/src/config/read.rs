//! Parses a config from a file in any supported format, or from `FIELD=VALUE`.

use grapline_proto::{descriptor, text};
use grapline_support::{
    ConfigError, Location,
    contents::Contents,
    yaml::{Data, Item, Syntax, TextError, check_size, text_of},
};
use prost_reflect::DynamicMessage;

use super::{Config, check_pass_name, fields::Filler, scalars::BytesAs, wrapper};
use crate::Registry;

impl Config {
    /// Reads a config file in any format that [`Self::parse`] accepts.
    pub fn read(location: &Location, registry: &Registry) -> Result<Self, ConfigError> {
        let contents = Contents::load(location).map_err(|error| ConfigError::new(error.to_string()))?;
        let config = Self::from_contents(&contents, registry);
        let mut config = config.map_err(|error| ConfigError::new(location.read_error(error).to_string()))?;
        if contents.bytes.trim_ascii().is_empty() {
            config.warnings.push("the config file is empty, so the defaults apply".to_owned());
        }
        Ok(config)
    }

    /// Parses a RewriterConfig, or a ConfigProto or GraphOptions that holds one: YAML, JSON, text proto or binary.
    pub fn parse(bytes: &[u8], registry: &Registry) -> Result<Self, ConfigError> {
        Self::from_contents(&Contents::of(bytes).map_err(|error| ConfigError::new(error.to_string()))?, registry)
    }

    fn from_contents(contents: &Contents, registry: &Registry) -> Result<Self, ConfigError> {
        let bytes = &contents.bytes;
        check_size(bytes, "config").map_err(ConfigError::new)?;
        let text = contents.is_text().then(|| text_of(bytes, "config")).transpose().map_err(ConfigError::new)?;
        let message = match &text {
            Some(text) => parse_text(text, registry).map_err(ConfigError::new)?,
            None => wrapper::decode(bytes).map_err(ConfigError::new)?,
        };
        // The text proto and binary parsers check only the schema, so enum values and pass names are checked here.
        let fail = |words: &[String], message| {
            let line = text.as_deref().and_then(|text| line_with(text, words));
            Err(ConfigError::new(TextError { line, message }.to_string()))
        };
        if let Some((field, problem)) = wrapper::bad_enum(&message) {
            return fail(&[field], problem);
        }
        let (rewriter, warnings) = wrapper::unwrap(&message).map_err(ConfigError::new)?;
        if let Some(index) = rewriter.custom_optimizers.iter().position(|custom| custom.name.is_empty()) {
            return fail(&[], format!("entry {} of custom_optimizers has no name", index + 1));
        }
        for name in rewriter.optimizers.iter().chain(rewriter.custom_optimizers.iter().map(|custom| &custom.name)) {
            if let Err(problem) = check_pass_name(name, registry) {
                return fail(&[format!("\"{name}\""), format!("'{name}'")], problem);
            }
        }
        Ok(Self { rewriter, warnings, ..Self::default() })
    }

    /// Sets one field from `FIELD=VALUE`. Dots in `FIELD` lead into inner messages, and `VALUE` is YAML.
    pub fn set(&mut self, assignment: &str, registry: &Registry) -> Result<(), ConfigError> {
        let fail = |problem: &str| ConfigError::new(format!("cannot set {assignment:?}: {problem}"));
        let (path, value) = assignment.split_once('=').ok_or_else(|| fail("write FIELD=VALUE"))?;
        let mut item = Syntax::Yaml.parse(value).map_err(|error| fail(&error.message))?;
        // No field is nested deeper, so the rest of a longer path is reported as one unknown name.
        for key in path.splitn(4, '.').collect::<Vec<_>>().into_iter().rev() {
            item = Data::Map(vec![(Data::Text(key.trim().to_owned()).into(), item)]).into();
        }
        let mut message = self.to_message();
        let filler = Filler { registry, bytes_as: BytesAs::TextUnlessAmbiguous };
        filler.fill(&mut message, &item, "a config").map_err(|error| fail(&error.message))?;
        self.rewriter = message.transcode_to().map_err(|error| fail(&error.to_string()))?;
        Ok(())
    }

    pub(super) fn to_message(&self) -> DynamicMessage {
        let mut message = DynamicMessage::new(descriptor("RewriterConfig"));
        message.transcode_from(&self.rewriter).expect("the type and the descriptor come from one schema");
        message
    }
}

/// Text that is valid as both YAML and text proto means the same in each. Invalid text gets the error of the likelier
/// format.
fn parse_text(text: &str, registry: &Registry) -> Result<DynamicMessage, String> {
    let fill = |item, syntax, is_json| {
        let bytes_as = if is_json { BytesAs::Base64 } else { BytesAs::TextUnlessAmbiguous };
        fill_root(text, &item, syntax, Filler { registry, bytes_as })
    };
    if text.trim_start().starts_with(['{', '[', '/']) {
        let filled = match Syntax::Json.parse(text) {
            Ok(item) => fill(item, Syntax::Json, true),
            // YAML accepts the trailing commas and single quotes that JSON does not.
            Err(error) => match Syntax::Yaml.parse(text) {
                Ok(item @ Item { data: Data::Map(_), .. }) if !has_json_comment(text) => {
                    fill(item, Syntax::Yaml, text.contains("\":"))
                }
                _ => Err(error),
            },
        };
        return filled.map_err(|error| error.to_string());
    }
    let root = wrapper::with_field(text::first_word(text.as_bytes()));
    let as_proto = match text::parse(root.name(), text.as_bytes()) {
        Ok(bytes) => return DynamicMessage::decode(root, bytes.as_slice()).map_err(|error| error.to_string()),
        Err(error) => error,
    };
    let (as_yaml, is_yaml) = match Syntax::Yaml.parse(text) {
        Ok(Item { data: Data::Text(_), .. }) => return Err(as_proto.to_string()),
        Ok(item) => match fill(item, Syntax::Yaml, false) {
            Ok(message) => return Ok(message),
            Err(error) => {
                let got_as_far = error.line.is_none_or(|line| line >= as_proto.line);
                (error, got_as_far)
            }
        },
        Err(error) => (error, code_lines(text).any(is_yaml_only)),
    };
    Err(if is_yaml && !code_lines(text).any(opens_block) { as_yaml.to_string() } else { as_proto.to_string() })
}

fn fill_root(text: &str, item: &Item, syntax: Syntax, filler: Filler<'_>) -> Result<DynamicMessage, TextError> {
    let first_key = match &item.data {
        Data::Map(entries) if let Some((Item { data: Data::Text(key), .. }, _)) = entries.first() => key,
        _ => "",
    };
    let mut message = DynamicMessage::new(wrapper::with_field(first_key));
    if item.data != Data::Null {
        filler
            .fill(&mut message, item, "a config")
            .map_err(|error| TextError { line: syntax.line_of(text, error.ordinal), message: error.message })?;
    }
    Ok(message)
}

/// Each line, without its comment.
fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(|line| line.split('#').next().unwrap_or(line).trim())
}

fn line_with(text: &str, words: &[String]) -> Option<usize> {
    code_lines(text).position(|line| words.iter().any(|word| line.contains(word))).map(|index| index + 1)
}

fn has_json_comment(text: &str) -> bool {
    text.lines().any(|line| line.trim_start_matches([' ', '\t', '{']).starts_with('/'))
}

/// Whether the line starts as `name {`, which only text proto has.
fn opens_block(line: &str) -> bool {
    let rest = line.trim_start_matches(|character: char| character.is_ascii_alphanumeric() || character == '_');
    rest.len() < line.len() && rest.trim_start().starts_with(['{', '<'])
}

/// Whether the line has YAML-only syntax: a list entry, a key that opens a block, an alias or a bare lowercase value.
fn is_yaml_only(line: &str) -> bool {
    let value = line.split_once(':').map_or("", |(_, value)| value.trim_start_matches([' ', '[']));
    let is_bare = value.starts_with(char::is_lowercase) && !value.starts_with("true") && !value.starts_with("false");
    line.starts_with('-') || line.ends_with(':') || value.starts_with(['&', '*']) || is_bare
}
