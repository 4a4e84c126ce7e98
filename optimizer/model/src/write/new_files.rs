//! The files of a SavedModel that are made rather than copied, apart from its graphs.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use grapline_proto::Rope;

use crate::{
    Model,
    saved::{
        config::without_grappler,
        folder::{CONFIG, VARIABLES},
    },
};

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
    Ok(files)
}
