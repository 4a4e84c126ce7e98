//! A command's flags as keys and values, for `grapline.yaml` and for Python. The flags' own parsers read the values, so
//! each flag is a key, and means the same.

use std::{ffi::OsString, sync::LazyLock};

use clap::{Arg, ArgAction, Command, error::ContextKind};
use grapline_support::{
    versioned::{ItemError, hint},
    yaml::{Data, Item},
};

use crate::commands::{check, optimize, run};

/// They choose what the command prints.
const NOT_KEYS: [&str; 4] = ["help", "print-config", "json", "all"];

pub struct Keywords(Command);

/// The item at fault, if one is, and the message.
pub type KeyError<'a> = (Option<&'a Item>, String);

pub fn key_of(flag: &Arg) -> String {
    flag.get_long().unwrap_or_default().replace('-', "_")
}

pub fn is_repeatable(flag: &Arg) -> bool {
    matches!(flag.get_action(), ArgAction::Append)
}

/// Whether it takes `NAME=VALUE`, and so a map.
pub fn takes_pairs(flag: &Arg) -> bool {
    flag.get_value_names().is_some_and(|names| names[0].contains('='))
}

/// YAML 1.1 has more words for a boolean.
pub fn boolean(data: &Data) -> Option<bool> {
    match data {
        Data::Bool(truth) => Some(*truth),
        Data::Text(text) => match &*text.to_ascii_lowercase() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        },
        _ => None,
    }
}

impl Keywords {
    pub fn of<A: clap::Args>() -> Self {
        let mut command = A::augment_args(Command::new("grapline").no_binary_name(true));
        command.build();
        Self(command)
    }

    pub fn flags(&self) -> impl Iterator<Item = &Arg> {
        self.0.get_arguments().filter(|flag| flag.get_long().is_some_and(|name| !NOT_KEYS.contains(&name)))
    }

    /// Returns the parsed arguments, and the command line that they stand for.
    /// `others` are the caller's own keys, for hints.
    pub fn parse<'a, A: clap::Args>(
        &self,
        entries: &[(&'a Item, &'a Item)],
        operands: &[OsString],
        others: &[&str],
        expand: impl Fn(&str) -> String,
    ) -> Result<(A, Vec<OsString>), KeyError<'a>> {
        let (mut words, mut flags) = (Vec::<OsString>::new(), Vec::new());
        for &(key, value) in entries {
            let flag = self.flag(key, others).map_err(|(item, message)| (Some(item), message))?;
            let long = flag.get_long().unwrap_or_default();
            let values = values(flag, value).map_err(|(item, message)| (Some(item), message))?;
            words.extend(
                values
                    .into_iter()
                    .map(|it| it.map_or(format!("--{long}"), |it| format!("--{long}={}", expand(&it))).into()),
            );
            flags.push((format!("--{long}"), value));
        }
        words.extend(["--".into()].into_iter().chain(operands.iter().cloned()));
        let parsed = self.0.clone().try_get_matches_from(&words).and_then(|matches| A::from_arg_matches(&matches));
        let explain = |error: clap::Error| {
            let named = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
            let item =
                flags.iter().find(|(flag, _)| named.split([' ', '=']).next() == Some(flag)).map(|&(_, item)| item);
            let text = error.render().to_string();
            let first = Vec::from_iter(
                text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().split_whitespace(),
            );
            let quoted =
                self.flags().map(|flag| (format!("'{flag}'"), format!("--{}", flag.get_long().unwrap_or_default())));
            (item, with_keys(&quoted.fold(first.join(" "), |text, (quoted, flag)| text.replace(&quoted, &flag))))
        };
        Ok((parsed.map_err(explain)?, words))
    }

    fn flag<'a>(&self, key: &'a Item, others: &[&str]) -> Result<&Arg, ItemError<'a>> {
        let name = grapline_support::versioned::text(key)?;
        let long = name.replace('_', "-");
        let is_named = |flag: &&Arg| {
            flag.get_long() == Some(&long) || flag.get_all_aliases().is_some_and(|all| all.contains(&&*long))
        };
        self.flags().find(is_named).ok_or_else(|| {
            let keys = Vec::from_iter(self.flags().map(key_of));
            (
                key,
                format!(
                    "there is no option {name:?}{}",
                    hint(name, others.iter().copied().chain(keys.iter().map(String::as_str)))
                ),
            )
        })
    }
}

/// One for each time that the flag is given; `None` for a flag that takes no value.
fn values<'a>(flag: &Arg, value: &'a Item) -> Result<Vec<Option<String>>, ItemError<'a>> {
    let refuse = |item: &'a Item, wanted: &str| (item, format!("`{}` takes {wanted}, not {}", key_of(flag), item.data));
    let scalar = |item: &'a Item| match &item.data {
        Data::Text(text) => Ok(text.clone()),
        Data::Int(_) | Data::Float(_) | Data::Bool(_) => Ok(item.data.to_string()),
        _ => Err(refuse(item, "a text or a number")),
    };
    let pair = |(name, value): &'a (Item, Item)| {
        let value = scalar(value)
            .or_else(|error| serde_json::to_string(value).ok().filter(|_| value.data != Data::Null).ok_or(error))?;
        Ok(format!("{}={value}", scalar(name)?))
    };
    let texts: Vec<_> = match &value.data {
        Data::Null => Vec::new(),
        data if !flag.get_action().takes_values() => {
            return boolean(data).map(|is_set| vec![None; is_set.into()]).ok_or_else(|| refuse(value, "true or false"));
        }
        Data::Bool(_) => return Err(refuse(value, "a value")),
        // An empty list asks for no pass, where no list asks for the usual ones.
        Data::List(items) if items.is_empty() && flag.get_long() == Some("passes") => vec![String::new()],
        Data::List(items) if is_repeatable(flag) => items.iter().map(scalar).collect::<Result<_, _>>()?,
        Data::Map(entries) if takes_pairs(flag) => entries.iter().map(pair).collect::<Result<_, _>>()?,
        _ => vec![scalar(value)?],
    };
    Ok(texts.into_iter().map(Some).collect())
}

/// Calls each flag in a message by its key.
pub fn with_keys(message: &str) -> String {
    static FLAGS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let commands = [Keywords::of::<optimize::Args>(), Keywords::of::<check::Args>(), Keywords::of::<run::Args>()];
        commands.iter().flat_map(Keywords::flags).filter_map(Arg::get_long).map(str::to_owned).collect()
    });
    let is_flag = |name: &str| FLAGS.iter().any(|flag| flag == name);
    let mut parts = message.split("--");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) =
            part.split_at(part.find(|it: char| !it.is_ascii_lowercase() && it != '-').unwrap_or(part.len()));
        match is_flag(name) && !text.ends_with(|it: char| it.is_alphanumeric() || "\"/".contains(it)) {
            true => text += &format!("`{}`{rest}", name.replace('-', "_")),
            false => text += &format!("--{part}"),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_become_keys_and_names_stay() {
        let message = "--max-error needs --precision int8, for \"--freeze\", a--keep and --no-such-flag";
        assert_eq!(
            with_keys(message),
            "`max_error` needs `precision` int8, for \"--freeze\", a--keep and --no-such-flag"
        );
    }
}
