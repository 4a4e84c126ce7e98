//! The groups of flags that commands share.

pub mod comparing;
pub mod files;
pub mod names;
pub mod pipeline;
pub mod plugins;
pub mod precision;
pub mod running;
pub mod surgery;
