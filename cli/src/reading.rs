//! What the commands that read models share: a thread pool, downloads from buckets, and a watch on the files.

use std::{
    num::NonZero,
    path::{Path, PathBuf},
};

use grapline_buckets::Staging;
use grapline_model::InputWatch;
use grapline_optimizer::{Failure, JobEvent, Model, ReadOptions, Transfer};
use grapline_support::{paths::is_url, with_threads};

use crate::ui::progress::Progress;

pub struct Inputs<'a> {
    pub watch: &'a InputWatch,
    pub staging: Staging,
    pub is_quiet: bool,
}

impl Inputs<'_> {
    /// The local path of a model, which is downloaded if it is a URL.
    pub fn model(&mut self, path: &Path) -> Result<PathBuf, Failure> {
        let mut path = path.to_owned();
        let progress = self.progress(&path);
        self.staging.model(&mut path, &mut |it: Transfer| progress.observe(JobEvent::Transfer(it)))?;
        Ok(path)
    }

    /// `checkpoint` is local.
    pub fn read(&mut self, path: &Path, options: &ReadOptions, checkpoint: Option<&Path>) -> Result<Model, Failure> {
        Ok(self.watch.read(&self.model(path)?, options, checkpoint)?)
    }

    pub fn checkpoint(&mut self, path: &Option<PathBuf>) -> Result<Option<PathBuf>, Failure> {
        let Some(mut path) = path.clone() else { return Ok(None) };
        let progress = self.progress(&path);
        self.staging.checkpoint(&mut path, &mut |it: Transfer| progress.observe(JobEvent::Transfer(it)))?;
        Ok(Some(path))
    }

    pub fn progress(&self, path: &Path) -> Progress {
        Progress::start(self.is_quiet || !is_url(path))
    }
}

pub fn with_inputs<T: Send>(
    threads: Option<NonZero<usize>>,
    is_quiet: bool,
    work: impl FnOnce(&mut Inputs) -> Result<T, Failure> + Send,
) -> Result<T, Failure> {
    with_threads(threads, || {
        InputWatch::during(|watch| {
            let mut inputs = Inputs { watch, staging: Staging::default(), is_quiet };
            work(&mut inputs).map_err(|failure| failure.map_message(|it| inputs.staging.with_urls(it)))
        })
    })
}
