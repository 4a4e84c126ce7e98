//! The YAML form of a policy.

use std::path::Path;

use grapline_support::{
    FileError, Location,
    contents::Contents,
    paths::is_url,
    versioned::{ItemError, Versioned, text},
    yaml::{Data, Item},
};
use grapline_target::Target;

use super::Policy;

const FORM: Versioned = Versioned {
    noun: "policy",
    version: 1,
    keys: &[
        "version",
        "target",
        "banned_ops",
        "max_ops",
        "max_bytes",
        "optimized",
        "baseline",
        "compatible",
        "max_growth",
    ],
};

impl Policy {
    pub fn read(location: &Location) -> Result<Self, FileError> {
        let folder = if let Location::Path(path) = location { path.parent() } else { None }.unwrap_or(Path::new(""));
        let policy = FORM.parse(&Contents::load(location)?.bytes, |_, entries| {
            let mut policy = Self { files: Vec::from_iter(location.path().map(Path::to_owned)), ..Self::default() };
            entries.iter().try_for_each(|&(key, value)| policy.set(key, value, folder)).map(|()| policy)
        });
        policy.map_err(|problem| location.read_error(problem))
    }

    fn set<'a>(&mut self, key: &str, value: &'a Item, folder: &Path) -> Result<(), ItemError<'a>> {
        let refuse = |wanted: &str| (value, format!("{key} takes {wanted}, not {}", value.data));
        let whole = |number: i128| u64::try_from(number).map_err(|_| refuse("a whole number from 0 up"));
        match (key, &value.data) {
            ("target", Data::Text(name)) => {
                let path = if Target::BUILT_IN.contains(&name.as_str()) { name.into() } else { folder.join(name) };
                self.files.extend(Some(path.clone()).filter(|_| !Target::BUILT_IN.contains(&name.as_str())));
                self.target = Some(Target::load(path).map_err(|error| (value, error.to_string()))?);
            }
            ("banned_ops", Data::List(ops)) => {
                self.banned_ops = ops.iter().map(|op| text(op).map(str::to_owned)).collect::<Result<_, _>>()?;
            }
            ("max_ops", &Data::Int(number)) => self.max_ops = Some(whole(number)?),
            ("max_bytes", &Data::Int(number)) => self.max_bytes = Some(whole(number)?),
            ("max_bytes", Data::Text(size)) => self.max_bytes = Some(parse_size(size).map_err(|_| refuse(A_SIZE))?),
            ("optimized", &Data::Bool(is_optimized)) => self.is_optimized = is_optimized,
            ("baseline", Data::Text(path)) => {
                self.baseline = Some(if is_url(path.as_ref()) { path.into() } else { folder.join(path) });
            }
            ("compatible", &Data::Bool(is_compatible)) => self.is_compatible = is_compatible,
            ("max_growth", Data::Text(text)) => {
                self.max_growth = Some(parse_growth(text).map_err(|_| refuse(A_GROWTH))?)
            }
            ("max_growth", Data::Int(0)) => self.max_growth = Some(0.0),
            ("max_growth", _) => return Err(refuse(A_GROWTH)),
            ("baseline", _) => return Err(refuse("the path of a model")),
            ("target", _) => return Err(refuse("a name or a path")),
            ("banned_ops", _) => return Err(refuse("a list")),
            ("max_ops", _) => return Err(refuse("a whole number")),
            ("max_bytes", _) => return Err(refuse(A_SIZE)),
            ("optimized" | "compatible", _) => return Err(refuse("true or false")),
            _ => {}
        }
        Ok(())
    }
}

const A_SIZE: &str = "a size such as 5000, 1.5MB or 64MiB";

/// A number of bytes, with or without a unit.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let number = text.trim().trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit: Option<u64> = match &*text.trim()[number.len()..].to_ascii_lowercase() {
        "" | "b" => Some(1),
        "k" | "kb" => Some(1000),
        "m" | "mb" => Some(1_000_000),
        "g" | "gb" => Some(1_000_000_000),
        "kib" => Some(1 << 10),
        "mib" => Some(1 << 20),
        "gib" => Some(1 << 30),
        _ => None,
    };
    let number = number.trim().parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    number.zip(unit).map(|(number, unit)| (number * unit as f64).round() as u64).ok_or(format!("give {A_SIZE}"))
}

const A_GROWTH: &str = "a percentage with its sign, such as 5%";

/// Returns percent. A bare number is refused, since it could be a fraction too.
pub fn parse_growth(text: &str) -> Result<f64, String> {
    let number = text.trim().strip_suffix('%').or(Some("0").filter(|&zero| zero == text.trim()));
    let percent = number.and_then(|number| number.trim().parse::<f64>().ok());
    percent.filter(|percent| percent.is_finite() && *percent >= 0.0).ok_or(format!("give {A_GROWTH}"))
}
