//! Compares the checkpoints and the assets of two models.

use std::{collections::BTreeMap, path::PathBuf};

use grapline_ir::Constant;
use grapline_model::{
    Container, Model,
    checkpoint::{self, Checkpoint},
    display,
    files::{asset_files, own_checkpoint},
};
use grapline_support::{FileError, Location, human};
use rayon::prelude::*;

use super::{Entry, paired, weights};

/// The suffix of each variable's key in a TF2 checkpoint.
const VALUE_SUFFIX: &str = "/.ATTRIBUTES/VARIABLE_VALUE";

pub(super) fn variables(models: [&Model; 2], notes: &mut Vec<String>) -> Result<Vec<Entry>, FileError> {
    let prefixes = models.map(own_checkpoint);
    // A meta graph without a checkpoint beside it may still have variables elsewhere.
    let is_unknown = |side: usize| {
        prefixes[side].is_none() && models[side].container() != Container::Graph && models[side].source.folder.is_none()
    };
    if is_unknown(0) || is_unknown(1) {
        let which = if prefixes.iter().any(Option::is_some) { "only one" } else { "neither" };
        notes.push(format!("variables are not compared, since {which} model has a checkpoint beside it"));
        return Ok(Vec::new());
    }
    let [a, b] = prefixes.map(|prefix| prefix.as_deref().map(Checkpoint::open).transpose());
    let checkpoints = [a?, b?];
    let by_key =
        checkpoints.each_ref().map(|side| side.iter().flat_map(|it| it.keys().map(move |key| (key, it))).collect());
    let pairs = Vec::from_iter(paired(by_key));
    // In order, so that the error is the same on any number of threads.
    let entries: Vec<_> = pairs.into_par_iter().map(|(key, sides)| variable(key, sides)).collect();
    entries.into_iter().filter_map(Result::transpose).collect()
}

fn variable(key: &[u8], sides: [Option<&Checkpoint>; 2]) -> Result<Option<Entry>, FileError> {
    let name = String::from_utf8_lossy(key);
    let name = name.strip_suffix(VALUE_SUFFIX).unwrap_or(&name);
    let read = |checkpoint: &Checkpoint| match checkpoint.checksum_if_opaque(key) {
        Some(_) => Ok(None),
        None => match checkpoint.read(key, "") {
            Ok(tensor) => Ok(Some(Constant::from(tensor))),
            Err(problem) => Err(Location::Path(checkpoint.prefix().into()).read_error(problem)),
        },
    };
    let [Some(a), Some(b)] = sides else {
        let value = sides.into_iter().flatten().next().map(read).transpose()?.flatten();
        return Ok(Some(Entry::one_sided(name, &sides, "variable", value.iter().map(display::tensor).collect())));
    };
    let detail = match (read(a)?, read(b)?) {
        (Some(a), Some(b)) => weights::difference([&a, &b]),
        _ => (a.checksum_if_opaque(key) != b.checksum_if_opaque(key)).then(|| "its data differs".to_owned()),
    };
    Ok(Entry::changed(name, "variable", Vec::from_iter(detail)))
}

/// Only if both models are folders. Otherwise only the meta graphs' asset lists can be compared.
pub(super) fn assets(models: [&Model; 2]) -> Result<Vec<Entry>, FileError> {
    let [Some(a), Some(b)] = models.map(|model| model.source.folder.as_deref()) else { return Ok(Vec::new()) };
    let mut files: [BTreeMap<String, PathBuf>; 2] = Default::default();
    for (side, folder) in [a, b].into_iter().enumerate() {
        let name = |path: &PathBuf| path.strip_prefix(folder).unwrap_or(path).display().to_string();
        files[side].extend(asset_files(models[side]).into_iter().map(|path| (name(&path), path)));
    }
    let load = |path: &PathBuf| checkpoint::load(path).map_err(|error| Location::Path(path.clone()).read_error(error));
    let mut entries = Vec::new();
    for (name, sides) in paired(files) {
        let [Some(a), Some(b)] = &sides else {
            entries.push(Entry::one_sided(&name, &sides, "file", Vec::new()));
            continue;
        };
        let (a, b) = (load(a)?.0, load(b)?.0);
        let [old, new] = [&a, &b].map(|bytes| human::bytes(bytes.len() as u64));
        let detail = (a != b).then(|| format!("its contents differ, {old} -> {new}"));
        entries.extend(Entry::changed(&name, "file", Vec::from_iter(detail)));
    }
    Ok(entries)
}
