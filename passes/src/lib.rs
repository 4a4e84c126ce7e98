//! The built-in passes of grapline.

mod arithmetic;
mod constants;
mod constfold;
mod cse;
mod dependency;
mod function;
mod layouts;
mod pruning;
mod shape;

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
pub const PASSES: &[RulePass] =
    &[pruning::PASS, function::PASS, cse::PASS, constfold::PASS, shape::PASS, arithmetic::PASS, dependency::PASS];

/// Every built-in pass.
pub fn registry() -> Registry {
    let mut registry = Registry::new();
    PASSES.iter().for_each(|&pass| registry.register(pass.into()));
    registry
}
