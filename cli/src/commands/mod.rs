//! A module for each command: it parses, calls the library and prints.

pub mod bench;
pub mod build;
pub mod check;
pub mod completions;
pub mod convert;
pub mod diff;
pub mod init;
pub mod inspect;
pub mod optimize;
pub mod passes;
pub mod plugin;
pub mod rules;
pub mod run;
pub mod verify;
