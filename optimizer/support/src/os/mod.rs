//! Operating system calls. On systems other than Linux, files are written with plain renames and plugins do not load.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod system;

use serde::{Deserialize, Serialize};
pub use system::*;

/// Whole pages of a message that are to be mapped from the model's file.
#[derive(Debug, Serialize, Deserialize)]
pub struct Splice {
    pub at: usize,
    pub from: u64,
    pub length: usize,
}
