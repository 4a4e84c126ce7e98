//! Hashes all that a model's output depends on.

use std::{collections::BTreeMap, io, path::Path};

use grapline_buckets::{Bucket, Listing};
use grapline_inspect::check::Policy;
use grapline_model::files_of_checkpoint;
use grapline_optimizer::{FileError, Job, Location, Model, ReadOptions};
use grapline_report::{Digest, FileHashes};
use grapline_support::paths::{entries, folder_of, is_url};

use super::lock::Sources;

/// Also returns the size of the model and its checkpoint.
pub(super) fn sources(job: &Job, policy: Option<&Policy>) -> Result<(Sources, u64), FileError> {
    let (mut hashes, mut files) = (FileHashes::default(), BTreeMap::new());
    let (input, mut bytes) = of_model(&job.model)?;
    let mut add = |path: &Path, (hash, size): (String, u64)| {
        files.insert(path.display().to_string(), hash);
        size
    };
    if let Some(path) = &job.checkpoint {
        bytes += add(path, of_checkpoint(path)?);
    }
    for path in policy.and_then(|policy| policy.baseline.as_ref()).into_iter() {
        add(path, of_model(path)?);
    }
    for path in job.other_files().chain(policy.iter().flat_map(|policy| &policy.files)) {
        let libraries = Vec::from_iter(entries(path).into_iter().filter(|entry| entry.is_file()));
        let hashed = if path.is_dir() { hashes.of_files(path, &libraries) } else { hashes.of_file(path) };
        add(path, hashed.map_err(|error| read_error(path, &error))?);
    }
    Ok((Sources { grapline: env!("CARGO_PKG_VERSION").to_owned(), input, options: of_options(job), files }, bytes))
}

/// Only the options that are set count, and none that is particular to the machine.
fn of_options(job: &Job) -> String {
    const IGNORED: [&str; 6] = ["arguments", "plugin_host", "plugin_timeout", "step_summary", "tensorflow", "threads"];
    let fields = |job: &Job| serde_json::to_value(job).ok().and_then(|it| it.as_object().cloned()).unwrap_or_default();
    let defaults = fields(&Job::default());
    let mut set = BTreeMap::from_iter(
        fields(job)
            .into_iter()
            .filter(|(key, value)| !IGNORED.contains(&key.as_str()) && defaults.get(key) != Some(value)),
    );
    set.extend(job.tensorflow.as_ref().map(|_| ("tensorflow".to_owned(), true.into())));
    // JSON has no infinity.
    set.extend(job.max_error.map(|bound| ("max_error".to_owned(), bound.to_string().into())));
    Digest::of(serde_json::to_string(&set).unwrap_or_default().as_bytes())
}

/// A model in a bucket is hashed by its ETags, so that an unchanged one need not be downloaded.
pub(super) fn of_model(path: &Path) -> Result<(String, u64), FileError> {
    if is_url(path) {
        return Ok(of_listing(&Bucket::open(path)?.model()?));
    }
    FileHashes::default().of_model(path).map_err(|error| {
        // Reading it gives a better message.
        Model::read(&Location::Path(path.into()), &ReadOptions::default())
            .err()
            .unwrap_or_else(|| read_error(path, &error))
    })
}

fn of_checkpoint(path: &Path) -> Result<(String, u64), FileError> {
    if is_url(path) {
        return Ok(of_listing(&Bucket::open(path)?.checkpoint()?));
    }
    let files = files_of_checkpoint(path);
    FileHashes::default()
        .of_files(files.first().map_or(path, |file| folder_of(file)), &files)
        .map_err(|error| read_error(path, &error))
}

fn of_listing(listing: &Listing) -> (String, u64) {
    (Digest::of(listing.etags().as_bytes()), listing.bytes())
}

fn read_error(path: &Path, error: &io::Error) -> FileError {
    Location::Path(path.into()).read_error(error)
}
