//! The built-in passes of grapline.

mod arithmetic;
mod constants;
mod constfold;
mod cse;
mod debug_stripper;
mod dependency;
mod function;
mod layout;
mod layouts;
mod linear;
mod loops;
mod pruning;
mod remap;
mod selector;
mod shape;

use grapline_optimizer::{Pass, Registry, rewrite::RulePass};

/// What every rule needs.
mod prelude {
    pub use grapline_optimizer::{
        Numerics,
        ir::{Constant, DType, Effect, NodeId, Op, Operation, Tensor, Value},
        rewrite::{Action, Editor, Miss, Operand, OrMiss, Patch, Roots, Rule, ensure},
    };
}

#[doc(hidden)]
pub const PASSES: &[RulePass] = &[
    pruning::PASS,
    selector::PASS,
    function::PASS,
    cse::PASS,
    debug_stripper::PASS,
    constfold::PASS,
    shape::PASS,
    arithmetic::PASS,
    linear::PASS,
    layout::PASS,
    remap::PASS,
    loops::PASS,
    dependency::PASS,
];

/// Every built-in pass.
pub fn registry() -> Registry {
    let mut registry = Registry::new();
    for pass in PASSES.iter().map(|&pass| Pass::from(pass)) {
        // Grappler has no pass like `linear`, so no toggle gives it a place.
        let is_linear = pass.name() == linear::PASS.name;
        registry.register(if is_linear { pass.by_default_after(arithmetic::PASS.name) } else { pass });
    }
    registry
}
