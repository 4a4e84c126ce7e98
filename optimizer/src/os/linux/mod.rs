//! Linux: processes and shared memory for plugins, and what makes a failure harmless.

mod channel;
mod files;
mod memory;
mod process;
mod shared;
mod shared_object;
mod signals;
mod spliced;

pub use channel::Channel;
pub use files::{exchange, give_name, reserve_space, unnamed_file};
pub use memory::memory_cap;
pub use process::Process;
pub use shared::Shared;
pub use shared_object::{SharedObject, may_export};
pub use signals::HeldSignals;
pub use spliced::{join, splice};
