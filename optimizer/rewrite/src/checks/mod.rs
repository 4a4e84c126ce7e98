//! What a patch must pass before it is applied, so that no rule has to think of it.

pub(crate) mod gelu;
pub(crate) mod gradient_paths;
pub(crate) mod gradients;
pub(crate) mod growth;
pub(crate) mod inline_budget;
pub(crate) mod lowering;
pub(crate) mod rounding;
pub(crate) mod target;
