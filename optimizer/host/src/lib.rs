//! The process in which a plugin runs, and the `TF_*` functions that it calls.
//!
//! This is a crate of its own so that only the executable defines those symbols: a program that uses the optimizer
//! as a library may well link TensorFlow too.

#![cfg(target_os = "linux")]

mod api;
mod device;
mod engine;
mod item;
mod load;
mod optimizer;
mod reply;
mod serve;

pub use serve::serve_if_asked;
