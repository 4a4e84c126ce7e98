//! The common format of grapline's own YAML files: a map with a version, and no unknown or duplicate keys.

use crate::{
    did_you_mean,
    tree::{Data, Item, Syntax, TextError, text_of},
};

/// The invalid item, and the error message.
pub type ItemError<'a> = (&'a Item, String);

pub struct Versioned {
    pub noun: &'static str,
    pub version: i128,
    pub keys: &'static [&'static str],
}

impl Versioned {
    /// `read` gets the map, and its entries. An error is returned with its line number.
    pub fn parse<T>(
        &self,
        bytes: &[u8],
        read: impl for<'a> FnOnce(&'a Item, &[(&'a str, &'a Item)]) -> Result<T, ItemError<'a>>,
    ) -> Result<T, String> {
        let text = &text_of(bytes, self.noun)?;
        let root = Syntax::Yaml.parse(text).map_err(|error| error.to_string())?;
        let outcome = self.entries(&root).and_then(|entries| read(&root, &entries));
        outcome.map_err(|(item, message)| {
            TextError { line: Syntax::Yaml.line_of(text, item.ordinal), message }.to_string()
        })
    }

    /// The keys and values of a document, once its version is checked.
    pub fn entries<'a>(&self, root: &'a Item) -> Result<Vec<(&'a str, &'a Item)>, ItemError<'a>> {
        let Self { noun, version, keys } = *self;
        let Data::Map(given) = &root.data else {
            return Err((root, format!("a {noun} is a map that starts with `version: {version}`")));
        };
        match given.iter().find(|(key, _)| text(key).ok() == Some("version")).map(|(_, value)| value) {
            Some(value) if value.data == Data::Int(version) || text(value).ok() == Some(&version.to_string()) => {}
            Some(other) => return Err((other, format!("this grapline reads version {version}, not {}", other.data))),
            None => return Err((root, format!("it has no version; start it with `version: {version}`"))),
        }
        entries(root, keys)
    }
}

/// The entries of a map, none of whose keys is unknown or repeated.
pub fn entries<'a>(map: &'a Item, keys: &[&str]) -> Result<Vec<(&'a str, &'a Item)>, ItemError<'a>> {
    let Data::Map(given) = &map.data else {
        return Err((map, format!("expected a map with keys such as {}, not {}", keys[0], map.data)));
    };
    let mut entries = Vec::new();
    for (key, value) in given {
        let name = text(key)?;
        if !keys.contains(&name) {
            return Err((key, format!("there is no key {name:?}{}", hint(name, keys.iter().copied()))));
        } else if entries.iter().any(|&(other, _)| other == name) {
            return Err((key, format!("{name} is given twice")));
        }
        entries.push((name, value));
    }
    Ok(entries)
}

/// Suggests similar names, or else lists all valid ones.
pub fn hint<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    let hint = did_you_mean(name, known.clone());
    if hint.is_empty() { format!("; there are {}", Vec::from_iter(known).join(", ")) } else { hint }
}

pub fn text(item: &Item) -> Result<&str, ItemError<'_>> {
    match &item.data {
        Data::Text(text) => Ok(text),
        other => Err((item, format!("expected a name, not {other}"))),
    }
}
