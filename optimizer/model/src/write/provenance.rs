//! Ties an output to its source files: they must be unchanged, and the output must be no more widely readable.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use grapline_support::{
    FileError,
    mapped::MappedFile,
    os,
    output_file::OutputFile,
    stamps::{Stamp, check_pages},
};

use super::{
    new_files::new_files,
    saved_model::{Origin, Sources},
};
use crate::{
    Format, Model,
    files::{files_of_model, has_whole_checkpoint},
    freeze::restores_variables,
    saved::{MetaGraph, folder},
};

pub(super) fn check_unchanged(model: &Model) -> Result<(), FileError> {
    model.source.stamps.check()?;
    mapped_stamps(model).try_for_each(Stamp::check_contents)?;
    check_pages()
}

/// Refreshes the stamps after a model has replaced its own input, so that it can be written again.
pub(super) fn note_written(model: &Model, output: &Path) {
    let (Some(input), output) = (&model.source.path, OutputFile::real_path(output)) else { return };
    if model.source.folder.iter().chain([input]).any(|own| OutputFile::real_path(own) == output) {
        model.source.stamps.renew(&files_of_model(input));
    }
}

/// A umask that excludes users who cannot read the source files of the graphs and frozen weights.
fn mask_of_files(model: &Model) -> u32 {
    let variables = model.source.folder.iter().filter(|_| model.is_frozen()).map(|it| it.join(folder::VARIABLES));
    let own = mask_of(model.source.path.iter().cloned().chain(variables).filter(|it| it.is_file() || it.is_dir()));
    mapped_stamps(model).fold(own, |mask, stamp| mask | stamp.mask())
}

/// The same for an output outside the input's folder, so that folder's mode counts too.
pub(super) fn mask(model: &Model) -> u32 {
    mask_of_files(model) | mask_of(model.source.folder.iter().cloned())
}

pub(super) fn sources(model: &Model, format: Format, is_as_read: bool) -> io::Result<Sources> {
    let mut left_out = folder::MODEL_FILES.to_vec();
    left_out.extend((!is_as_read).then_some(folder::FINGERPRINT));
    left_out.extend(model.source.is_without_debug_files.then_some(folder::DEBUG));
    if model.is_frozen() {
        left_out.extend([folder::VARIABLES, folder::KERAS_METADATA]);
    }
    left_out.extend(model.source.is_without_grappler.then_some(folder::CONFIG));
    left_out.extend(model.source.new_warm_up.as_ref().map(|_| folder::WARM_UP));
    let file = model.source.path.as_deref().and_then(Path::file_name).unwrap_or_default().into();
    let folder = model.source.folder.as_ref().map(fs::canonicalize).transpose()?;
    let read = model.source.path.as_deref().into_iter().chain(mapped_stamps(model).map(Stamp::path));
    Ok(Sources {
        file: if format.is_text() { folder::TEXT_FILE } else { folder::BINARY_FILE },
        origin: folder.map(|folder| Origin { folder, file, left_out, assets: asset_names(model) }),
        read: read.filter_map(|path| fs::canonicalize(path).ok()).collect(),
        mask: mask_of_files(model),
        early_copy: None,
        new_files: new_files(model)?,
    })
}

/// The paths, within a SavedModel's folder, of the assets that the graphs name.
pub(super) fn asset_names(model: &Model) -> BTreeSet<PathBuf> {
    let assets = model.meta_graphs().flat_map(MetaGraph::assets);
    assets.filter_map(|(_, file)| folder::asset_path(Path::new(""), &file)).collect()
}

/// A warning for each file that the graphs load and that was not in the input's folder to be copied.
pub(super) fn missing_files(model: &Model) -> Vec<String> {
    let folder = model.source.folder.as_deref();
    let is_there = |file: &str| folder.and_then(|it| folder::asset_path(it, file)).is_some_and(|it| it.exists());
    let assets = model.meta_graphs().flat_map(MetaGraph::assets).filter(|(_, file)| !is_there(file));
    let mut missing: Vec<_> = assets.map(|(_, file)| format!("the asset {file:?}")).collect();
    let lacks_checkpoint = match folder {
        _ if !model.source.new_checkpoint.is_empty() => false,
        Some(_) => !has_whole_checkpoint(model) && model.graphs().any(restores_variables),
        None => model.meta_graphs().any(|meta| meta.def.saver_def.is_some()),
    };
    missing.extend(lacks_checkpoint.then(|| "the checkpoint, or a part of it,".to_owned()));
    missing.iter().map(|file| format!("{file} is missing from the input's folder, so the output lacks it")).collect()
}

fn mapped_stamps(model: &Model) -> impl Iterator<Item = &Stamp> {
    model.source.mapped.iter().filter_map(MappedFile::stamp)
}

fn mask_of(paths: impl Iterator<Item = PathBuf>) -> u32 {
    paths.filter_map(|path| path.metadata().ok()).fold(0, |mask, metadata| mask | os::mask_of(&metadata))
}
