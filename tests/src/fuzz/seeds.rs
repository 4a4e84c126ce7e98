//! The seed corpus: the project's own cases, traps and fixtures.

use std::{
    fs,
    path::{Path, PathBuf},
};

use grapline_optimizer::Config;
use grapline_proto::{pb, text};
use prost::Message;

use super::Target;
use crate::cases::{self, Result};

/// A larger file would only slow the loop down.
const MAX_BYTES: u64 = 32 << 10;

pub struct Seed {
    pub origin: String,
    pub bytes: Vec<u8>,
    /// The type, if it is a binary message.
    pub message: Option<&'static str>,
}

pub fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub fn of(target: Target, more: &[PathBuf]) -> Result<Vec<Seed>> {
    Ok(match target {
        Target::Graph => models(more)?,
        Target::Plugin => models(more)?.into_iter().filter(|seed| seed.message == Some("GraphDef")).collect(),
        Target::Text => {
            let written = files(&folders(more), &["pbtxt"])?;
            models(more)?.iter().step_by(4).filter_map(printed).chain(written).collect()
        }
        Target::Tensor => {
            let mut seeds: Vec<_> = models(more)?.iter().flat_map(tensors).collect();
            seeds.sort_by(|a, b| a.bytes.cmp(&b.bytes));
            seeds.dedup_by(|a, b| a.bytes == b.bytes);
            seeds
        }
        // The trial knows which model each of these belongs to.
        Target::Checkpoint => {
            files(&["module", "training"].map(|it| project().join("cli/tests/data").join(it)), &["index"])?
        }
        Target::Config => configs()?,
    })
}

fn folders(more: &[PathBuf]) -> Vec<PathBuf> {
    ["tests/judge/traps", "cli/tests/data"].map(|folder| project().join(folder)).iter().chain(more).cloned().collect()
}

fn models(more: &[PathBuf]) -> Result<Vec<Seed>> {
    let mut seeds = Vec::new();
    for file in cases::files()? {
        for case in &file.cases {
            // A case that this build cannot read is for the test of the cases to report.
            let Ok(parsed) = case.parsed() else { continue };
            let origin = format!("{}: {}", file.path.display(), case.title);
            seeds.push(Seed { origin, bytes: parsed.graph_def.to_vec(), message: Some("GraphDef") });
        }
    }
    for Seed { origin, bytes, .. } in files(&folders(more), &["pb", "pbtxt", "meta"])? {
        let (message, weight) = match origin.rsplit('/').next().unwrap_or_default() {
            "fingerprint.pb" => continue,
            name if name.starts_with("saved_model.") => ("SavedModel", 20),
            name if name.ends_with(".meta") => ("MetaGraphDef", 20),
            _ => ("GraphDef", 1),
        };
        let bytes = text::parse(message, &bytes).unwrap_or(bytes);
        // SavedModels and MetaGraphDefs are few, and would rarely be picked otherwise.
        seeds.extend((0..weight).map(|_| Seed {
            origin: origin.clone(),
            bytes: bytes.clone(),
            message: Some(message),
        }));
    }
    seeds.retain(|seed| seed.bytes.len() as u64 <= MAX_BYTES);
    Ok(seeds)
}

fn printed(seed: &Seed) -> Option<Seed> {
    let mut bytes = Vec::new();
    text::print(seed.message?, prost::bytes::Bytes::from(seed.bytes.clone()).into(), &mut bytes).ok()?;
    Some(Seed { origin: seed.origin.clone(), bytes, message: None })
}

fn tensors(seed: &Seed) -> impl Iterator<Item = Seed> {
    let nodes = pb::GraphDef::decode(&seed.bytes[..]).unwrap_or_default().node;
    nodes.into_iter().flat_map(|node| node.attr.into_values()).filter_map(|attr| match attr.value? {
        pb::attr_value::Value::Tensor(tensor) => {
            Some(Seed { origin: seed.origin.clone(), bytes: tensor.encode_to_vec(), message: Some("TensorProto") })
        }
        _ => None,
    })
}

fn configs() -> Result<Vec<Seed>> {
    let mut seeds = files(&[project().join("tests/configs")], &["yaml", "json", "pbtxt"])?;
    let origin = || "a config".to_owned();
    let binaries: Vec<_> = seeds.iter().flat_map(|seed| text::parse("ConfigProto", &seed.bytes)).collect();
    seeds.extend(binaries.into_iter().map(|bytes| Seed { origin: origin(), bytes, message: Some("ConfigProto") }));
    seeds.push(Seed { origin: origin(), bytes: Config::default().to_yaml().into(), message: None });
    Ok(seeds)
}

/// The small files with one of the `endings`, at any depth and in a fixed order.
fn files(folders: &[PathBuf], endings: &[&str]) -> Result<Vec<Seed>> {
    let (mut pending, mut seeds) = (folders.to_vec(), Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path()));
        } else if path.extension().is_some_and(|ending| endings.iter().any(|it| ending == *it))
            && path.metadata()?.len() <= MAX_BYTES
        {
            seeds.push(Seed { origin: path.display().to_string(), bytes: fs::read(path)?, message: None });
        }
    }
    seeds.sort_by(|a, b| a.origin.cmp(&b.origin));
    Ok(seeds)
}
