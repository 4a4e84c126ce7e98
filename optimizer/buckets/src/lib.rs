//! Models in S3 and GCS buckets. The rest of grapline works on local copies of them.

mod bucket;
mod download;
mod errors;
mod listing;
mod output;
mod staging;
mod upload;

pub use self::{
    bucket::{Bucket, Transfer},
    listing::Listing,
    output::Output,
    staging::Staging,
};
