//! The keys of a rule file.

use grapline_yaml::{
    tree::{Data, Item, Syntax, text_of},
    versioned::{self, ItemError, Versioned},
};

use crate::{
    Error, Level, Literal, Place, Rule,
    compile::{self, Source},
    parse::{self, Kind, Term},
};

const FORMAT: Versioned = Versioned { noun: "rule file", version: 1, keys: &["version", "rules"] };
const RULE_KEYS: [&str; 12] =
    ["name", "summary", "lowers", "cases", "match", "replace", "let", "where", "if", "numerics", "shared", "example"];
const CASE_KEYS: &[&str] = RULE_KEYS.split_at(4).1;

pub struct RuleFile {
    pub rules: Vec<Rule>,
    pub document: Document,
}

/// What is needed to say where a [`Place`] is.
pub struct Document {
    text: String,
    root: Item,
}

impl RuleFile {
    /// An error starts with its line and column.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = text_of(bytes, FORMAT.noun)?;
        let root = Syntax::Yaml.parse(&text).map_err(|error| error.to_string())?;
        let document = Document { text, root };
        match rules(&document.root) {
            Ok(rules) => Ok(Self { rules, document }),
            Err(error) => Err(document.describe(&error)),
        }
    }
}

impl Document {
    pub fn describe(&self, Error { place, message }: &Error) -> String {
        let prefix = place
            .offset
            .zip(text_at(&self.root, place.ordinal))
            .map(|(offset, text)| &text[..text.ceil_char_boundary(offset + 1)]);
        match Syntax::place_in_yaml(&self.text, place.ordinal, prefix) {
            Some((line, column)) => format!("line {line}, column {column}: {message}"),
            None => message.clone(),
        }
    }
}

fn text_at(item: &Item, ordinal: usize) -> Option<&str> {
    match &item.data {
        Data::Text(text) if item.ordinal == ordinal => Some(text),
        Data::List(items) => items.iter().find_map(|item| text_at(item, ordinal)),
        Data::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).find_map(|it| text_at(it, ordinal)),
        _ => None,
    }
}

fn place(item: &Item) -> Place {
    Place { ordinal: item.ordinal, offset: None }
}

impl From<ItemError<'_>> for Error {
    fn from((item, message): ItemError) -> Self {
        Self { place: place(item), message }
    }
}

fn rules(root: &Item) -> Result<Vec<Rule>, Error> {
    match FORMAT.entries(root)?.into_iter().find(|&(key, _)| key == "rules") {
        Some((_, list)) => elements(list).iter().map(rule).collect(),
        None => place(root).error("it has no rules; list them under `rules:`"),
    }
}

/// One value stands for a list of one.
fn elements(item: &Item) -> &[Item] {
    match &item.data {
        Data::List(items) => items,
        Data::Null => &[],
        _ => std::slice::from_ref(item),
    }
}

fn rule(item: &Item) -> Result<Rule, Error> {
    let entries = versioned::entries(item, &RULE_KEYS)?;
    let get = |wanted: &str| entries.iter().find(|&&(key, _)| key == wanted).map(|&(_, value)| value);
    let Some(name) = get("name") else { return place(item).error("this rule has no name") };
    let mut rule = Rule {
        name: versioned::text(name)?.to_owned(),
        summary: get("summary").map(versioned::text).transpose()?.unwrap_or_default().trim().to_owned(),
        lowers: get("lowers").map_or(Ok(false), flag)?,
        ops: Vec::new(),
        cases: Vec::new(),
        place: place(name),
    };
    if rule.name.is_empty() || !rule.name.chars().all(|it| it.is_ascii_alphanumeric() || "_-./".contains(it)) {
        return rule.place.error("a rule's name has only letters, digits and _-./, so that --skip can take it");
    }
    let common = with_keys(Source::default(), &entries)?;
    let mut sources = Vec::new();
    for case in get("cases").map(elements).unwrap_or_default() {
        sources.push((case, with_keys(common.clone(), &versioned::entries(case, CASE_KEYS)?)?));
    }
    for (item, source) in if sources.is_empty() { vec![(item, common)] } else { sources } {
        let (Some(pattern), Some(replacement)) = (&source.pattern, &source.replacement) else {
            let missing = if source.pattern.is_none() { "match" } else { "replace" };
            return place(item).error(format!("the rule {:?} needs the key {missing} here", rule.name));
        };
        rule.cases.push(compile::case(&source, [pattern, replacement], &mut rule.ops)?);
    }
    Ok(rule)
}

/// A case adds to its rule's `let`, `where` and `if`, and overrides the other keys.
fn with_keys(mut source: Source, entries: &[(&str, &Item)]) -> Result<Source, Error> {
    for &(key, value) in entries {
        match key {
            "numerics" => source.numerics = Some(level(value)?),
            "shared" => source.is_shared = flag(value)?,
            "match" => {
                let all = elements(value).iter().map(term).collect::<Result<Vec<_>, _>>()?;
                source.pattern = (!all.is_empty()).then(|| Term { place: place(value), kind: Kind::Either(all) });
            }
            "replace" => source.replacement = Some(term(value)?),
            "let" => source.definitions.extend(named_terms(value)?),
            "where" => source.root_attrs.extend(named_terms(value)?),
            "if" => {
                for condition in elements(value) {
                    let Data::Text(text) = &condition.data else {
                        return place(condition)
                            .error(format!("expected a condition, not {}; put it in quotes", condition.data));
                    };
                    let (test, text, reason) = parse::condition(text, condition.ordinal)?;
                    source.conditions.push((test, text.to_owned(), reason));
                }
            }
            "example" => {
                let each = map(value)?.iter().map(|(key, value)| Ok([term(key)?, term(value)?]));
                source.examples = each.collect::<Result<_, Error>>()?;
            }
            _ => {}
        }
    }
    Ok(source)
}

fn level(item: &Item) -> Result<Level, Error> {
    const LEVELS: [(&str, Level); 3] = [("exact", Level::Exact), ("safe", Level::Safe), ("fast", Level::Fast)];
    let given = versioned::text(item)?;
    match LEVELS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(given)) {
        Some((_, level)) => Ok(level),
        None => place(item)
            .error(format!("there is no level {given:?}{}", versioned::hint(given, LEVELS.iter().map(|it| it.0)))),
    }
}

fn flag(item: &Item) -> Result<bool, Error> {
    match &item.data {
        Data::Bool(flag) => Ok(*flag),
        other => place(item).error(format!("expected true or false, not {other}")),
    }
}

fn map(item: &Item) -> Result<&[(Item, Item)], Error> {
    match &item.data {
        Data::Map(entries) => Ok(entries),
        Data::Null => Ok(&[]),
        other => place(item).error(format!("expected a map, as in {{name: value}}, not {other}")),
    }
}

fn named_terms(item: &Item) -> Result<Vec<(Place, String, Term)>, Error> {
    let mut all: Vec<(Place, String, Term)> = Vec::new();
    for (key, value) in map(item)? {
        let name = versioned::text(key)?;
        if !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
            return place(key)
                .error(format!("{name:?} is not a name; write name: value, with a space after the colon"));
        } else if all.iter().any(|(_, other, _)| other == name) {
            return place(key).error(format!("{name} is given twice"));
        }
        all.push((place(key), name.to_owned(), term(value)?));
    }
    Ok(all)
}

fn term(item: &Item) -> Result<Term, Error> {
    let kind = match &item.data {
        Data::Text(text) => return parse::term(text, item.ordinal),
        Data::Bool(flag) => Kind::Literal(Literal::Bool(*flag)),
        &Data::Int(number) => Kind::Literal(number.try_into().map_or(Literal::Float(number as f64), Literal::Int)),
        Data::Float(number) => Kind::Literal(Literal::Float(*number)),
        Data::List(items) => Kind::List(items.iter().map(term).collect::<Result<_, _>>()?),
        other => return place(item).error(format!("expected an expression, not {other}; put it in quotes")),
    };
    Ok(Term { place: place(item), kind })
}
