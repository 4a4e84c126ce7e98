//! What an output owes to the files that its model was read from: that they are unchanged, and no more widely readable.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use grapline_support::{
    FileError, Stamps,
    mapped::MappedFile,
    os,
    output_file::OutputFile,
    stamps::{Stamp, check_pages},
};

use crate::{
    Format, Model, companions,
    freeze::Demands,
    saved::{MetaGraph, Origin, Sources, folder},
};

impl Model {
    /// Those of its file and of all that belongs to it, from when it was read.
    #[doc(hidden)]
    pub fn stamps(&self) -> &Stamps {
        &self.source.stamps
    }

    pub(super) fn check_unchanged(&self) -> Result<(), FileError> {
        self.source.stamps.check()?;
        self.mapped_stamps().try_for_each(Stamp::check_contents)?;
        check_pages()
    }

    /// A model that has taken the place of its input may be written again.
    pub(super) fn note_written(&self, output: &Path) {
        let (Some(input), output) = (&self.source.path, OutputFile::real_path(output)) else { return };
        if self.source.folder.iter().chain([input]).any(|own| OutputFile::real_path(own) == output) {
            self.source.stamps.renew(&companions::files_of_model(input));
        }
    }

    /// A umask that shuts out those who cannot read the files that its graphs and frozen weights come from.
    fn mask_of_files(&self) -> u32 {
        let variables = self.source.folder.iter().filter(|_| self.is_frozen()).map(|it| it.join(folder::VARIABLES));
        let own = mask_of(self.source.path.iter().cloned().chain(variables).filter(|it| it.is_file() || it.is_dir()));
        self.mapped_stamps().fold(own, |mask, stamp| mask | stamp.mask())
    }

    /// The same for a file that lies outside of the input's folder.
    pub(super) fn mask(&self) -> u32 {
        self.mask_of_files() | mask_of(self.source.folder.iter().cloned())
    }

    pub(super) fn sources(&self, format: Format, is_as_read: bool) -> io::Result<Sources> {
        let mut left_out = folder::MODEL_FILES.to_vec();
        left_out.extend((!is_as_read).then_some(folder::FINGERPRINT));
        left_out.extend(self.source.is_without_debug_files.then_some(folder::DEBUG));
        if self.is_frozen() {
            left_out.extend([folder::VARIABLES, folder::KERAS_METADATA]);
        }
        let file = self.source.path.as_deref().and_then(Path::file_name).unwrap_or_default().into();
        let folder = self.source.folder.as_ref().map(fs::canonicalize).transpose()?;
        let read = self.source.path.as_deref().into_iter().chain(self.mapped_stamps().map(Stamp::path));
        Ok(Sources {
            file: if format.is_text() { folder::TEXT_FILE } else { folder::BINARY_FILE },
            origin: folder.map(|folder| Origin { folder, file, left_out, assets: self.asset_names() }),
            read: read.filter_map(|path| fs::canonicalize(path).ok()).collect(),
            mask: self.mask_of_files(),
        })
    }

    /// The paths, within a SavedModel's folder, of the assets that the graphs name.
    pub(super) fn asset_names(&self) -> BTreeSet<PathBuf> {
        let assets = self.meta_graphs().flat_map(MetaGraph::assets);
        assets.filter_map(|(_, file)| folder::asset_path(Path::new(""), &file)).collect()
    }

    /// What the graphs load, and was not in the input's folder to be copied.
    pub(super) fn missing_files(&self) -> Vec<String> {
        let folder = self.source.folder.as_deref();
        let is_there = |file: &str| folder.and_then(|it| folder::asset_path(it, file)).is_some_and(|it| it.exists());
        let assets = self.meta_graphs().flat_map(MetaGraph::assets).filter(|(_, file)| !is_there(file));
        let mut missing: Vec<_> = assets.map(|(_, file)| format!("the asset {file:?}")).collect();
        let lacks_checkpoint = match folder {
            Some(_) => !self.has_whole_checkpoint() && self.graphs().any(Self::restores_variables),
            None => self.meta_graphs().any(|meta| meta.def.saver_def.is_some()),
        };
        missing.extend(lacks_checkpoint.then(|| "the checkpoint, or a part of it,".to_owned()));
        missing.iter().map(|file| format!("{file} is not in a folder of the input, so the output lacks it")).collect()
    }

    #[doc(hidden)]
    pub fn restores_variables(&self) -> bool {
        Demands::of_saver(self).is_some_and(|demands| demands.keys().next().is_some())
    }

    fn mapped_stamps(&self) -> impl Iterator<Item = &Stamp> {
        self.source.mapped.iter().filter_map(MappedFile::stamp)
    }
}

fn mask_of(paths: impl Iterator<Item = PathBuf>) -> u32 {
    paths.filter_map(|path| path.metadata().ok()).fold(0, |mask, metadata| mask | os::mask_of(&metadata))
}
