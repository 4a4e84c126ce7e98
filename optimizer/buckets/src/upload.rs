//! Copies a local model to a bucket, so that a server which polls it never sees half a model.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use grapline_model::{
    files::is_part_of_checkpoint,
    saved::folder::{CONFIG, DEBUG_INFO, FILES, MODEL_FILES, walk},
};
use grapline_support::{FileError, human::list};
use object_store::{ObjectStoreExt, path::Path as Key};

use crate::{
    Bucket, Transfer,
    bucket::{CONCURRENT_PARTS, PART_BYTES},
    errors::Problem,
    listing::{below, name_below},
};

/// S3 and GCS take no more in one upload.
const MAX_PARTS: u64 = 10_000;

impl Bucket {
    /// Fails early if the URL cannot take a SavedModel's folder, or a file. `inputs` are what the run reads.
    pub(crate) fn check_output(
        &self,
        is_folder: bool,
        inputs: impl IntoIterator<Item: AsRef<Path>>,
    ) -> Result<(), FileError> {
        let lowercase_scheme = |url: &str| {
            url.split_once("://").map(|(scheme, rest)| PathBuf::from(format!("{}/{rest}", scheme.to_lowercase())))
        };
        let is_replaced = |input: &Path| {
            lowercase_scheme(&input.to_string_lossy())
                .zip(lowercase_scheme(&self.url))
                .is_some_and(|(input, own)| input.starts_with(own))
        };
        self.write(async {
            match is_folder {
                true if inputs.into_iter().any(|input| is_replaced(input.as_ref())) => {
                    Err("it holds the input, which an interrupted upload would destroy; give a new name".into())
                }
                true => self.existing_names().await.map(drop),
                false if self.key.is_root() => Err("it is a bucket; add the name of a file".into()),
                false => Ok(()),
            }
        })
    }

    /// `local` is a file, or a SavedModel's folder.
    pub(crate) fn upload(&self, local: &Path, progress: &mut dyn FnMut(Transfer)) -> Result<(), FileError> {
        self.write(async {
            let files =
                if local.is_dir() { self.clear_for(local).await? } else { vec![(local.to_owned(), self.key.clone())] };
            let sizes =
                files.iter().map(|(path, _)| Ok(path.metadata()?.len())).collect::<Result<Vec<_>, Problem>>()?;
            let mut transfer = self.transfer(true, sizes.iter().sum());
            let mut advance = |bytes: u64| {
                transfer.done_bytes += bytes;
                progress(transfer);
            };
            advance(0);
            for ((path, key), size) in files.iter().zip(sizes) {
                self.put_file(File::open(path)?, size, key, &mut advance).await?;
            }
            Ok(())
        })
    }

    /// The objects that are there now. It is an error if any cannot be a part of a SavedModel.
    async fn existing_names(&self) -> Result<Vec<String>, Problem> {
        let (objects, other_folders) = self.contents(&self.key).await?;
        let names = Vec::from_iter(objects.iter().map(|object| name_below(&self.key, &object.location)));
        let foreign = names.iter().filter(|name| !name.contains('/') && !FILES.contains(&name.as_str())).cloned();
        refuse_foreign(foreign.chain(other_folders.iter().map(|key| name_below(&self.key, key))))?;
        Ok(names)
    }

    /// Deletes the old model's graphs, and then its files that the new one lacks. Returns what to upload, the graphs last.
    async fn clear_for(&self, folder: &Path) -> Result<Vec<(PathBuf, Key)>, Problem> {
        let mut names = Vec::new();
        for (name, kind) in walk(folder, |_, _| true)?.into_iter().filter(|(_, kind)| !kind.is_dir()) {
            match name.to_str().filter(|_| kind.is_file()) {
                Some(name) => names.push(name.to_owned()),
                None => {
                    return Err(Problem(format!(
                        "the model's {name:?} is a link or is not named in UTF-8, which a bucket cannot hold"
                    )));
                }
            }
        }
        let holds_graphs = |name: &String| MODEL_FILES.contains(&name.as_str());
        names.sort_by_key(holds_graphs);
        let files = names
            .iter()
            .map(|name| Ok((folder.join(name), below(&self.key, name)?)))
            .collect::<Result<_, Problem>>()?;

        let mut stale = self.existing_names().await?;
        // An asset that the new graphs do not name is harmless, and may not be the old model's.
        stale.retain(|name| holds_graphs(name) || !names.contains(name) && !name.starts_with("assets/"));
        let is_weights = |name: &str| {
            name.strip_prefix("variables/").is_some_and(|it| is_part_of_checkpoint(it.as_ref(), "variables".as_ref()))
        };
        let is_own = |name: &str| FILES.contains(&name) || [CONFIG, DEBUG_INFO].contains(&name) || is_weights(name);
        refuse_foreign(stale.iter().filter(|name| !is_own(name)).cloned())?;
        stale.sort_by_key(|name| !holds_graphs(name));
        for name in &stale {
            match self.store.delete(&below(&self.key, name)?).await {
                // A retried request finds it gone.
                Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(files)
    }

    /// The object appears whole or not at all.
    async fn put_file(
        &self,
        mut file: File,
        size: u64,
        key: &Key,
        advance: &mut dyn FnMut(u64),
    ) -> Result<(), Problem> {
        let part_bytes = PART_BYTES.max(size.div_ceil(MAX_PARTS));
        let mut next_part = || {
            let mut part = Vec::with_capacity(part_bytes.min(size) as usize);
            file.by_ref().take(part_bytes).read_to_end(&mut part).map(|_| part)
        };
        if size <= part_bytes {
            self.store.put(key, next_part()?.into()).await?;
            advance(size);
            return Ok(());
        }
        let mut upload = self.store.put_multipart(key).await?;
        let parts = (0..size.div_ceil(part_bytes)).map(|_| {
            let sending = next_part().map(|part| (part.len() as u64, upload.put_part(part.into())));
            async {
                let (bytes, sent) = sending?;
                sent.await.map(|()| bytes).map_err(Problem::from)
            }
        });
        let mut outcome = stream::iter(parts).buffered(CONCURRENT_PARTS).map_ok(advance).try_collect::<()>().await;
        if outcome.is_ok() {
            outcome = upload.complete().await.map(drop).map_err(Problem::from);
        }
        if outcome.is_err() {
            // The first error is the one to report.
            _ = upload.abort().await;
        }
        outcome
    }
}

fn refuse_foreign(names: impl Iterator<Item = String>) -> Result<(), Problem> {
    let names = list(&Vec::from_iter(names.map(|name| format!("{name:?}"))), 4);
    names.map_or(Ok(()), |it| {
        Err(Problem(format!("it holds {it} besides a SavedModel; move that elsewhere, or give a new name")))
    })
}
