//! The files of a SavedModel that are made rather than copied, apart from its graphs.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use grapline_proto::Rope;

use crate::{
    Format, Model,
    files::files_of_model,
    saved::{
        config::without_grappler,
        folder::{CONFIG, VARIABLES, WARM_UP, is_within},
    },
    warm_up,
};

pub enum FolderFile {
    CopyOf(PathBuf),
    New(Rope),
}

pub(crate) fn files_beside_graphs(model: &Model, format: Format) -> io::Result<Vec<(PathBuf, FolderFile)>> {
    let sources = super::provenance::sources(model, format, false)?;
    let mut files = Vec::from_iter(sources.new_files.into_iter().map(|(name, bytes)| (name, FolderFile::New(bytes))));
    if let Some((origin, folder)) = sources.origin.zip(model.source.folder.as_ref()) {
        let named =
            files_of_model(folder).into_iter().filter_map(|it| Some((it.strip_prefix(folder).ok()?.into(), it)));
        let copied = named.filter(|(name, _): &(PathBuf, _)| !is_within(name, &origin.left_out));
        files.extend(copied.map(|(name, path)| (name, FolderFile::CopyOf(path))));
    }
    Ok(files)
}

/// Each with its path in the folder.
pub(super) fn new_files(model: &Model) -> io::Result<Vec<(PathBuf, Rope)>> {
    let (source, mut files) = (&model.source, Vec::new());
    if !source.new_checkpoint.is_empty() {
        let path = |extension| Path::new(VARIABLES).join(VARIABLES).with_extension(extension);
        files.extend(source.new_checkpoint.encode().map(|(extension, bytes)| (path(extension), bytes)));
    }
    if source.is_without_grappler {
        let existing = source.folder.as_ref().map(|folder| folder.join(CONFIG)).filter(|path| path.is_file());
        let config = without_grappler(&existing.map(fs::read).transpose()?.unwrap_or_default());
        let damaged = || io::Error::other(format!("the input's {CONFIG} is not a SavedModelConfig; fix or delete it"));
        files.push((CONFIG.into(), Bytes::from(config.ok_or_else(damaged)?).into()));
    }
    files.extend(source.new_warm_up.as_ref().map(|requests| (WARM_UP.into(), warm_up::encode(requests).into())));
    Ok(files)
}
