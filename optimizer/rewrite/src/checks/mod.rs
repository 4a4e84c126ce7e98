//! The checks that every patch must pass before it is applied, so that rules need not repeat them.

pub(crate) mod gelu;
pub(crate) mod gradient_paths;
pub(crate) mod gradients;
pub(crate) mod growth;
pub(crate) mod inline_budget;
pub(crate) mod lowering;
pub(crate) mod rounding;
pub(crate) mod target;
