//! Inference on small graphs. The conformance suite checks individual ops against TensorFlow.

mod builder;
mod calls;
mod fuzz;
mod handles;
mod loops;
mod refresh;
mod symbols;
