//! `grapline init`.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use grapline_model::{Container, folder_of_model};
use grapline_optimizer::{Failure, Location, Model, ReadOptions};
use grapline_support::{human::counted, paths::entries};

use crate::{
    build::{MANIFEST, schema, version_of},
    ui::terminal,
};

const SCHEMA: &str = "grapline.schema.json";
const OUTPUTS: &str = "out";
/// They hold other people's models, or copies.
const SKIPPED_FOLDERS: [&str; 3] = ["node_modules", "site-packages", "target"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline init && grapline build")]
pub struct Args {
    /// Where to look for models, and to write grapline.yaml and its schema
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> Result<(), Failure> {
    let file = folder.join(MANIFEST);
    let refuse = |problem: &dyn std::fmt::Display| Failure::from(Location::Path(file.clone()).write_error(problem));
    let models = find_models(&folder);
    if file.exists() {
        return Err(refuse(&"it exists already; edit it, or delete it first"));
    } else if folder_of_model(&folder).is_some() {
        return Err(refuse(&"this folder is a SavedModel; run `grapline init` in the one above"));
    } else if models.is_empty() {
        return Err(refuse(&"there is no SavedModel, .pb, .pbtxt or .meta model below that folder"));
    }
    let mut text = format!(
        "# yaml-language-server: $schema={SCHEMA}\n\
         # Each flag of `grapline optimize` is a key, here or in a model's entry.\n\
         version: 1\ndefaults:\n  verify: true\n  # freeze: true  # starts and runs faster, and can no longer be trained\nmodels:\n"
    );
    for (path, has_versions) in &models {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        text += &match has_versions {
            true => format!(
                "  - {{path: {}, versions: latest, out: {}}}\n",
                quoted(path),
                quoted(&format!("{OUTPUTS}/{path}/{{version}}"))
            ),
            false => format!("  - {{path: {}, out: {}}}\n", quoted(path), quoted(&format!("{OUTPUTS}/{path}"))),
        };
    }
    let written = File::create_new(&file).and_then(|mut file| file.write_all(text.as_bytes()));
    written.and_then(|()| fs::write(folder.join(SCHEMA), schema::text())).map_err(|error| refuse(&error))?;
    let (name, count) = (terminal::escape(&file.to_string_lossy()), counted(models.len() as u64, "model"));
    terminal::to_stderr(&format!("Wrote {name} with {count}, and {SCHEMA} for editors. Next: grapline build\n"));
    Ok(())
}

/// Each relative path, with whether it holds numbered versions.
fn find_models(root: &Path) -> BTreeSet<(String, bool)> {
    let (mut models, mut pending) = (BTreeSet::new(), entries(root));
    let relative = |path: &Path| Some(path.strip_prefix(root).ok()?.to_str()?.to_owned()).filter(|it| !it.is_empty());
    while let Some(path) = pending.pop() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name) || path == root.join(OUTPUTS) {
            continue;
        }
        match (path.is_dir(), folder_of_model(&path)) {
            (true, Some(_)) => {
                let versioned = version_of(&name).and(path.parent()).and_then(relative);
                models.extend(versioned.map(|parent| (parent, true)).or(relative(&path).map(|path| (path, false))));
            }
            (true, None) if !path.is_symlink() => pending.extend(entries(&path)),
            (false, None) if is_model_file(&path) => models.extend(relative(&path).map(|path| (path, false))),
            _ => {}
        }
    }
    models
}

/// Configs and label maps have the same extensions, so the file is read.
fn is_model_file(path: &Path) -> bool {
    let is_named_so = path.is_file() && path.extension().is_some_and(|it| it == "pb" || it == "pbtxt" || it == "meta");
    let read = || Model::read(&Location::Path(path.into()), &ReadOptions::default());
    is_named_so && read().is_ok_and(|model| model.container() != Container::SavedModel && model.op_counts().total() > 0)
}
