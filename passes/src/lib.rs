//! The built-in passes of grapline.

mod constfold;
mod dependency;
mod pruning;
mod scalars;

use grapline_optimizer::{Registry, rewrite::RulePass};

/// What every rule needs.
mod prelude {
    pub use grapline_optimizer::{
        Numerics,
        ir::{Constant, DType, Effect, NodeId, Op, Operation, Tensor, Value},
        rewrite::{Action, Editor, Miss, Operand, OrMiss, Patch, Roots, Rule, ensure},
    };
}

#[doc(hidden)]
pub const PASSES: &[RulePass] = &[pruning::PASS, constfold::PASS, dependency::PASS];

/// Every built-in pass.
pub fn registry() -> Registry {
    let mut registry = Registry::new();
    PASSES.iter().for_each(|&pass| registry.register(pass.into()));
    registry
}
