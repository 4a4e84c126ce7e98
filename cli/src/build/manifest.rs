//! Reads `grapline.yaml`.

use std::path::{Path, PathBuf};

use grapline_model::folder_of_model;
use grapline_optimizer::{Failure, Location};
use grapline_support::{
    contents::Contents,
    paths::without_credentials,
    versioned::{ItemError, Versioned, text},
    yaml::{Data, Item},
};

use super::{
    Plan,
    expand::{self, Found, Versions, has_wildcards},
    lock::Lock,
    place,
    task::Task,
};
use crate::{commands::optimize, keywords::Keywords};

const FORM: Versioned = Versioned { noun: "grapline.yaml", version: 1, keys: &["version", "defaults", "models"] };
/// Besides the flags of `optimize`.
pub(super) const OWN_KEYS: [&str; 5] = ["path", "out", "versions", "policy", "baseline"];

/// Each key by its one spelling, with its item and its value.
type Keys<'a> = Vec<(String, &'a Item, &'a Item)>;

pub(super) fn read(file: &Path, lock: Lock) -> Result<Plan, Failure> {
    let (location, keywords) = (Location::Path(file.into()), Keywords::of::<optimize::Args>());
    let plan = FORM.parse(&Contents::load(&location)?.bytes, |root, entries| {
        let get = |wanted: &str| entries.iter().find(|&&(key, _)| key == wanted).map(|&(_, value)| value);
        let defaults = get("defaults").map(keys).transpose()?.unwrap_or_default();
        let models = match get("models") {
            Some(Item { data: Data::List(models), .. }) if !models.is_empty() => models,
            other => {
                return Err((
                    other.unwrap_or(root),
                    "it needs `models`, a list with an entry such as `- {path: model.pb, out: out/model.pb}`"
                        .to_owned(),
                ));
            }
        };
        let (mut plan, mut are_matches) =
            (Plan { file: file.to_owned(), lock, tasks: Vec::new(), missing: Vec::new() }, Vec::new());
        let mut failed_matches = Vec::new();
        for item in models {
            let mut keys = keys(item)?;
            keys.extend(Vec::from_iter(
                defaults.iter().filter(|(name, ..)| keys.iter().all(|(own, ..)| own != name)).cloned(),
            ));
            keys.retain(|(.., value)| value.data != Data::Null);
            let entry = Entry { item, keys, keywords: &keywords };
            let (pattern, versions) = (entry.path()?, entry.versions()?);
            // The keys are checked even if no model is found.
            entry.task(Found { path: pattern.to_owned(), ..Found::default() }, versions.is_some())?;
            for found in expand::models(pattern, versions.as_ref()) {
                match found {
                    Ok(found) => plan.tasks.push(entry.task(found, versions.is_some())?),
                    Err((path, failure)) if has_wildcards(pattern) => {
                        failed_matches.push((without_credentials(&path), failure))
                    }
                    Err((path, failure)) => plan.missing.push((without_credentials(&path), failure)),
                }
            }
            are_matches.resize(plan.tasks.len(), has_wildcards(pattern));
        }
        plan.skip_own_outputs(&are_matches, failed_matches);
        Ok(plan)
    });
    Ok(plan.map_err(|problem| location.read_error(problem))?)
}

impl Plan {
    /// A wildcard also matches what an earlier build wrote beside the models, and a model that has an entry of its own.
    fn skip_own_outputs(&mut self, are_matches: &[bool], failed_matches: Vec<(String, Failure)>) {
        let built = Vec::from_iter(self.lock.models.keys().map(|output| place(output.as_ref())));
        let outputs = Vec::from_iter(self.tasks.iter().filter_map(|task| task.job.output.as_deref().map(place)));
        let listed = self.tasks.iter().zip(are_matches).filter(|&(_, &is_match)| !is_match);
        let listed = Vec::from_iter(
            listed.flat_map(|(task, _)| [&task.found.model, &task.found.path]).map(|it| place(it.as_ref())),
        );
        // A model that only happens to lie where an output goes is kept, so that the clash is refused.
        let is_skipped = |path: &str| {
            let (own, is_plain_folder) =
                (place(path.as_ref()), Path::new(path).is_dir() && folder_of_model(path.as_ref()).is_none());
            built.contains(&own)
                || listed.contains(&own)
                || is_plain_folder && outputs.iter().any(|output| output.starts_with(&own) && *output != own)
        };
        let mut are_matches = are_matches.iter();
        self.tasks.retain(|task| {
            are_matches.next() == Some(&false)
                || !is_skipped(&task.found.path) && !listed.contains(&place(task.found.model.as_ref()))
        });
        self.missing.extend(failed_matches.into_iter().filter(|(path, _)| !is_skipped(path)));
    }
}

fn keys(map: &Item) -> Result<Keys<'_>, ItemError<'_>> {
    let entries = match &map.data {
        Data::Map(entries) => &entries[..],
        Data::Null => &[],
        other => return Err((map, format!("expected a map with keys such as path and out, not {other}"))),
    };
    let mut keys = Keys::new();
    for (key, value) in entries {
        let name = text(key)?.replace('-', "_");
        let name = if name == "output" { "out".to_owned() } else { name };
        if keys.iter().any(|(other, ..)| *other == name) {
            return Err((key, format!("{name} is given twice")));
        }
        keys.push((name, key, value));
    }
    Ok(keys)
}

/// One of the `models`, with the defaults.
struct Entry<'a, 'k> {
    item: &'a Item,
    keys: Keys<'a>,
    keywords: &'k Keywords,
}

impl<'a> Entry<'a, '_> {
    fn get(&self, wanted: &str) -> Option<&'a Item> {
        self.keys.iter().find(|(name, ..)| name == wanted).map(|&(.., value)| value)
    }

    fn text(&self, key: &str) -> Result<Option<&'a str>, ItemError<'a>> {
        let path = |item: &'a Item| match &item.data {
            Data::Text(path) if !path.is_empty() && path != "-" => Ok(path.as_str()),
            other => Err((item, format!("`{key}` takes a path, not {other}; put it in quotes"))),
        };
        self.get(key).map(path).transpose()
    }

    fn path(&self) -> Result<&'a str, ItemError<'a>> {
        match self.text("path")?.zip(self.get("path")) {
            None => Err((self.item, "this model has no `path`".to_owned())),
            Some((path, item)) if path.contains("**") => {
                Err((item, "** is not supported; write a * for each level of folders".to_owned()))
            }
            Some((path, _)) => Ok(path),
        }
    }

    fn versions(&self) -> Result<Option<Versions>, ItemError<'a>> {
        let number = |item: &'a Item| {
            let number = match &item.data {
                &Data::Int(number) => number.try_into().ok(),
                Data::Text(text) => expand::version_of(text),
                _ => None,
            };
            number.ok_or((item, format!("`versions` takes latest, all, or numbers, not {}", item.data)))
        };
        let versions = |item: &'a Item| match &item.data {
            Data::Text(word) if word.eq_ignore_ascii_case("latest") => Ok(Versions::Latest),
            Data::Text(word) if word.eq_ignore_ascii_case("all") => Ok(Versions::All),
            Data::List(items) if !items.is_empty() => {
                items.iter().map(number).collect::<Result<_, _>>().map(Versions::These)
            }
            _ => Ok(Versions::These(vec![number(item)?])),
        };
        self.get("versions").map(versions).transpose()
    }

    fn task(&self, found: Found, has_versions: bool) -> Result<Task, ItemError<'a>> {
        let path = |key: &str| {
            let Some((text, item)) = self.text(key)?.zip(self.get(key)) else { return Ok(None) };
            if text.contains("{version}") && !has_versions {
                return Err((item, "{version} needs `versions`, such as `versions: latest`".to_owned()));
            } else if Found::default().expand(text).contains(['{', '}']) {
                return Err((item, format!("`{key}` knows only {{name}} and {{version}}")));
            }
            Ok(Some(PathBuf::from(found.expand(text))))
        };
        let (policy, baseline, output_key) =
            (path("policy")?, path("baseline")?, Item::from(Data::Text("output".to_owned())));
        let mut flags = Vec::from_iter(
            self.keys
                .iter()
                .filter(|(name, ..)| !OWN_KEYS.contains(&name.as_str()))
                .map(|&(_, key, value)| (key, value)),
        );
        let is_dry_run = self.get("dry_run").and_then(|item| crate::keywords::boolean(&item.data)) == Some(true);
        flags.extend(path("out")?.and(self.get("out")).map(|value| (&output_key, value)));
        let parsed = self
            .keywords
            .parse::<optimize::Args>(&flags, &[found.path.clone().into()], &OWN_KEYS, |text| found.expand(text));
        let (args, words) = parsed.map_err(|(item, message)| {
            let own = self
                .keys
                .iter()
                .flat_map(|&(_, key, value)| [key, value])
                .rfind(|own| item.is_some_and(|item| own.ordinal == item.ordinal));
            match own {
                None if item.is_none() && self.get("out").is_none() && !is_dry_run => {
                    (self.item, "this model has no `out`".to_owned())
                }
                own => (own.unwrap_or(self.item), message),
            }
        })?;
        let is_quiet = args.quiet;
        Ok(Task { found, job: optimize::job_for(args, &words), policy, baseline, is_quiet })
    }
}
