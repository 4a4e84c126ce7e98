//! Finds the models that a `path` with wildcards and its `versions` stand for.

use std::path::Path;

use grapline_buckets::Bucket;
use grapline_optimizer::Failure;
use grapline_support::paths::{entries, is_url};
use wildmatch::WildMatch;

const EXTENSIONS: [&str; 4] = [".pb", ".pbtxt", ".meta", ".pb.gz"];

#[derive(Clone, PartialEq)]
pub(super) enum Versions {
    Latest,
    All,
    These(Vec<u64>),
}

#[derive(Clone, Default)]
pub(super) struct Found {
    pub path: String,
    /// The same without the version.
    pub model: String,
    /// The parts that wildcards matched, or else the last, without an extension.
    pub name: String,
    pub version: Option<u64>,
    /// As its folder has it, with any leading zeros.
    pub version_text: String,
}

impl Found {
    pub fn expand(&self, text: &str) -> String {
        Vec::from_iter(text.split("{name}").map(|part| part.replace("{version}", &self.version_text))).join(&self.name)
    }
}

pub(super) fn has_wildcards(text: &str) -> bool {
    text.contains(['*', '?'])
}

/// Each error has the path that it is about.
pub(super) fn models(pattern: &str, versions: Option<&Versions>) -> Vec<Result<Found, (String, Failure)>> {
    let refuse = |path: &str, problem: &str| (path.to_owned(), Failure::Input(problem.to_owned()));
    let found = match matches(pattern.trim_end_matches('/'), versions.is_some()) {
        Ok(found) if found.is_empty() => return vec![Err(refuse(pattern, "no model matches it"))],
        Ok(found) => found,
        Err(failure) => return vec![Err((pattern.to_owned(), failure))],
    };
    let Some(versions) = versions else { return found.into_iter().map(Ok).collect() };
    let with_versions = |found: Found| match pick_versions(&found, versions) {
        Ok(all) => all.into_iter().map(Ok).collect(),
        Err(failure) => vec![Err((found.path, failure))],
    };
    found.into_iter().flat_map(with_versions).collect()
}

/// A wildcard matches folders, and files that are named like models. It skips what is hidden.
fn matches(pattern: &str, wants_folders: bool) -> Result<Vec<Found>, Failure> {
    let stem = |name: &str| EXTENSIONS.iter().find_map(|it| name.strip_suffix(it)).map(str::to_owned);
    let found = |path: String, name: String| Found { model: path.clone(), path, name, ..Found::default() };
    let Some(first) = pattern.find(['*', '?']).filter(|_| !Path::new(pattern).exists()) else {
        let mut parts = pattern.rsplit('/').filter(|part| !part.starts_with("saved_model.pb"));
        let last = parts.next().unwrap_or_default();
        return Ok(vec![found(pattern.to_owned(), stem(last).unwrap_or_else(|| last.to_owned()))]);
    };
    let (start, rest) = pattern.split_at(pattern[..first].rfind('/').map_or(0, |slash| slash + 1));
    let (mut all, parts) = (vec![(start.to_owned(), Vec::new())], Vec::from_iter(rest.split('/')));
    for (at, part) in parts.iter().enumerate() {
        let (glob, is_last, mut deeper) = (WildMatch::new(part), at + 1 == parts.len(), Vec::new());
        for (folder, names) in all {
            for (name, is_folder) in children(&folder)?.into_iter().filter(|(name, _)| glob.matches(name)) {
                let is_hidden = name.starts_with('.') && !part.starts_with('.');
                let is_model =
                    is_folder || is_last && !wants_folders && (stem(&name).is_some() || !part.ends_with('*'));
                if is_model && !is_hidden {
                    let own =
                        has_wildcards(part).then(|| stem(&name).filter(|_| !is_folder).unwrap_or_else(|| name.clone()));
                    deeper.push((
                        format!("{folder}{name}{}", if is_last { "" } else { "/" }),
                        [&names[..], own.as_slice()].concat(),
                    ));
                }
            }
        }
        all = deeper;
    }
    Ok(all.into_iter().map(|(path, names)| found(path, names.join("/"))).collect())
}

/// Sorted, each with whether it is a folder.
fn children(folder: &str) -> Result<Vec<(String, bool)>, Failure> {
    let folder = Path::new(if folder.is_empty() { "." } else { folder });
    let local = |path: std::path::PathBuf| Some((path.file_name()?.to_str()?.to_owned(), path.is_dir()));
    let mut all = if is_url(folder) {
        Bucket::open(folder)?.entries()?
    } else {
        entries(folder).into_iter().filter_map(local).collect()
    };
    all.sort();
    Ok(all)
}

/// As in TensorFlow Serving, a version is a folder whose name is a number.
pub fn version_of(name: &str) -> Option<u64> {
    name.parse().ok().filter(|_| name.bytes().all(|byte| byte.is_ascii_digit()))
}

fn pick_versions(found: &Found, versions: &Versions) -> Result<Vec<Found>, Failure> {
    let folders = children(&found.path)?.into_iter().filter(|&(_, is_folder)| is_folder);
    let mut all = Vec::from_iter(folders.filter_map(|(name, _)| Some((version_of(&name)?, name))));
    all.sort();
    match versions {
        _ if all.is_empty() => {
            return Err(Failure::Input(
                "it has no folder whose name is a version number; leave out `versions` if it is the model itself"
                    .to_owned(),
            ));
        }
        Versions::Latest => _ = all.drain(..all.len() - 1),
        Versions::All => {}
        Versions::These(wanted) => {
            all.retain(|(version, _)| wanted.contains(version));
            if let Some(missing) = wanted.iter().find(|&wanted| all.iter().all(|(version, _)| version != wanted)) {
                return Err(Failure::Input(format!("it has no version {missing}")));
            }
        }
    }
    let at = |(version, name): (u64, String)| Found {
        path: format!("{}/{name}", found.path),
        version: Some(version),
        version_text: name,
        ..found.clone()
    };
    Ok(all.into_iter().map(at).collect())
}
