//! Linux: processes and shared memory for plugins, atomic writes, and signal handling.

mod access;
mod channel;
mod files;
mod memory;
mod process;
mod shared;
mod shared_object;
mod signals;
mod spliced;
mod truncation;

pub use access::{
    apply_mask, can_keep_owner, check_writable, copy_access, copy_mode, copy_owner, create_masked, mask_of,
};
pub use channel::Channel;
pub use files::{
    exchange, identity, is_mount_point, link_unnamed, open_folder, reserve_space, unnamed_file, was_touched,
};
pub use memory::{available_memory, memory_cap};
pub use process::Process;
pub use shared::Shared;
pub use shared_object::{SharedObject, may_export};
pub use signals::HeldSignals;
pub use spliced::{join, splice};
pub use truncation::{has_lost_pages, survive_truncation};
