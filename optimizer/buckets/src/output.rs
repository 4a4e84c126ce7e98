//! An output that is local, or is written locally and then uploaded.

use std::path::{Path, PathBuf};

use grapline_model::{Container, Destination, Format};
use grapline_support::{FileError, paths::is_url};

use crate::{Bucket, Staging, Transfer};

pub struct Output {
    pub destination: Destination,
    /// With the path of the local copy.
    bucket: Option<(Bucket, PathBuf)>,
}

impl Output {
    /// Checks that it can be written. `inputs` are the models and checkpoints that the run reads.
    pub fn open(
        path: &Path,
        format: Option<Format>,
        inputs: impl IntoIterator<Item: AsRef<Path>>,
        staging: &mut Staging,
    ) -> Result<Self, FileError> {
        if !is_url(path) {
            return Ok(Self::local(Destination::new(path.into(), format)?));
        }
        let bucket = Bucket::open(path)?;
        let copy = staging.output(&bucket)?;
        let destination = Destination::new(copy.clone().into(), format)?;
        bucket.check_output(destination.format().container() == Container::SavedModel, inputs)?;
        Ok(Self { destination, bucket: Some((bucket, copy)) })
    }

    pub fn local(destination: Destination) -> Self {
        Self { destination, bucket: None }
    }

    /// Call it once the model is written to the destination.
    pub fn upload(&self, progress: &mut dyn FnMut(Transfer)) -> Result<(), FileError> {
        self.bucket.iter().try_for_each(|(bucket, copy)| bucket.upload(copy, progress))
    }
}
