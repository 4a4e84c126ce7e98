//! The local copies that stand in for a run's URLs.

use std::path::{Path, PathBuf};

use grapline_support::{FileError, Scratch, paths::is_url};

use crate::{Bucket, Listing, Transfer, listing::name_below};

/// The copies last as long as it does. For local paths it does nothing.
#[derive(Default)]
pub struct Staging {
    /// Each folder, with the URL that it mirrors.
    folders: Vec<(Scratch, String)>,
}

impl Staging {
    /// If `path` is a URL, downloads that model, and replaces it with the path of the copy.
    pub fn model(&mut self, path: &mut PathBuf, progress: &mut dyn FnMut(Transfer)) -> Result<(), FileError> {
        self.download(path, Bucket::model, progress)
    }

    pub fn checkpoint(&mut self, path: &mut PathBuf, progress: &mut dyn FnMut(Transfer)) -> Result<(), FileError> {
        self.download(path, Bucket::checkpoint, progress)
    }

    fn download(
        &mut self,
        path: &mut PathBuf,
        find: fn(&Bucket) -> Result<Listing, FileError>,
        progress: &mut dyn FnMut(Transfer),
    ) -> Result<(), FileError> {
        if is_url(path) {
            let bucket = Bucket::open(path)?;
            let listing = find(&bucket)?;
            let name = name_below(&listing.root, &bucket.key);
            let folder = self.mirror(&bucket, &name)?;
            bucket.download(&listing, &folder, progress)?;
            *path = if name.is_empty() { folder } else { folder.join(name) };
        }
        Ok(())
    }

    /// Where to write a model that is then uploaded. It has the same name, from which the format follows.
    pub(crate) fn output(&mut self, bucket: &Bucket) -> Result<PathBuf, FileError> {
        let name = bucket.key.filename().unwrap_or_default();
        Ok(self.mirror(bucket, name)?.join(name))
    }

    /// A folder for the URL without its last part, `name`.
    fn mirror(&mut self, bucket: &Bucket, name: &str) -> Result<PathBuf, FileError> {
        let scratch = Scratch::new()?;
        let folder = scratch.path().to_owned();
        self.folders
            .push((scratch, bucket.url.strip_suffix(name).unwrap_or_default().trim_end_matches('/').to_owned()));
        Ok(folder)
    }

    /// Puts the URLs back into a message that names the copies.
    pub fn with_urls(&self, message: &str) -> String {
        let name = |folder: &Path| folder.to_string_lossy().into_owned();
        self.folders
            .iter()
            .fold(message.to_owned(), |message, (scratch, url)| message.replace(&name(scratch.path()), url))
    }
}
