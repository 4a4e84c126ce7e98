//! All that plugins need of the operating system.

mod channel;
mod process;
mod shared;
mod shared_object;
mod spliced;

pub use channel::Channel;
pub use process::Process;
pub use shared::Shared;
pub use shared_object::{SharedObject, may_export};
pub use spliced::{join, splice};
