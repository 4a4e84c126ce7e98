//! The built-in passes of grapline. `grapline_optimizer` shows how to register one of your own beside them.
//!
//! ```
//! use grapline_optimizer::{Config, Interface, Model, Pipeline, ReadOptions};
//!
//! # let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/classifier.pb");
//! let mut model = Model::read(&path.into(), &ReadOptions::default())?;
//! model.preserve(&Interface::default())?;
//! let report = Pipeline::new(&grapline_passes::registry(), &Config::default())?.run(&mut model)?;
//! assert!(report.after.graph.values().sum::<usize>() < report.before.graph.values().sum());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
mod lower;
mod pruning;
mod remap;
mod selector;
mod shape;

use grapline_pipeline::{Pass, Registry, RulePass};

/// What every rule needs.
mod prelude {
    pub use grapline_ir::{Constant, DType, Effect, NodeId, Op, Operation, Tensor, Value};
    pub use grapline_rewrite::{Action, Editor, Miss, Numerics, Operand, OrMiss, Patch, Roots, Rule, ensure};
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
    lower::PASS,
];

/// Every built-in pass.
pub fn registry() -> Registry {
    let mut registry = Registry::new();
    for pass in PASSES.iter().map(|&pass| Pass::from(pass)) {
        // Grappler has no passes like these two, so no toggle gives them a place.
        registry.register(match pass.name() {
            name if name == linear::PASS.name => pass.by_default_after(arithmetic::PASS.name),
            name if name == lower::PASS.name => pass.for_target(),
            _ => pass,
        });
    }
    registry
}
