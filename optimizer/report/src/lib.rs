//! The reports of `grapline optimize`. This API may change in any release; the JSON's schema is what stays.

mod digest;
mod document;
mod file;
mod html;
mod markdown;
mod record;
mod secrets;
mod tables;

pub use digest::Digest;
pub use file::ReportFile;
pub use record::Record;
pub use secrets::Secrets;
