//! What a patch must pass before it is applied, so that no rule has to think of it.

pub(crate) mod copies;
pub(crate) mod gelu;
pub(crate) mod gradient_paths;
pub(crate) mod gradients;
pub(crate) mod growth;
pub(crate) mod lowering;
pub(crate) mod rounding;
pub(crate) mod target;
