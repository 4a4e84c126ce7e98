//! Inference on small graphs. Each op is held against TensorFlow in the conformance suite instead.

mod builder;
mod calls;
mod handles;
mod junk;
mod loops;
mod refresh;
mod symbols;
