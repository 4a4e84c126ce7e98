//! What a patch must pass before it is applied, so that no rule has to think of it.

pub mod copies;
pub mod gelu;
pub mod gradient_paths;
pub mod gradients;
pub mod growth;
pub mod lowering;
pub mod rounding;
pub mod target;
