//! Copies objects to local files, a few ranges at a time.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use grapline_support::{FileError, paths::folder_of};
use object_store::{GetOptions, ObjectMeta};

use crate::{
    Bucket, Listing, Transfer,
    bucket::{CONCURRENT_PARTS, PART_BYTES},
    errors::Problem,
    listing::name_below,
};

impl Bucket {
    /// Each range must be of the version that was listed, so a model that is being replaced is an error, not a mixture.
    pub(crate) fn download(
        &self,
        listing: &Listing,
        folder: &Path,
        progress: &mut dyn FnMut(Transfer),
    ) -> Result<(), FileError> {
        let starts = |object: &ObjectMeta| (0..object.size.max(1)).step_by(PART_BYTES as usize);
        let parts = listing.objects.iter().flat_map(|object| starts(object).map(move |start| (object, start)));
        let fetch = async |(object, start): (&ObjectMeta, u64)| {
            let range = (object.size > PART_BYTES).then(|| (start..object.size.min(start + PART_BYTES)).into());
            let options = GetOptions { range, if_match: object.e_tag.clone(), ..GetOptions::default() };
            let bytes = self.store.get_opts(&object.location, options).await?.bytes().await?;
            Ok::<_, Problem>((folder.join(name_below(&listing.root, &object.location)), bytes))
        };
        self.read(async {
            let (mut fetched, mut transfer) =
                (stream::iter(parts).map(fetch).buffered(CONCURRENT_PARTS), self.transfer(false, listing.bytes()));
            progress(transfer);
            while let Some((path, bytes)) = fetched.try_next().await? {
                let written = fs::create_dir_all(folder_of(&path))
                    .and_then(|()| File::options().create(true).append(true).open(&path)?.write_all(&bytes));
                written.map_err(|error| Problem(format!("its local copy cannot be written: {error}; set TMPDIR")))?;
                transfer.done_bytes += bytes.len() as u64;
                progress(transfer);
            }
            Ok(())
        })
    }
}
