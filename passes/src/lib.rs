//! The built-in passes of grapline. `grapline_optimizer` shows how to register one of your own beside them.
//!
//! ```
//! use grapline_optimizer::Job;
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let (input, output) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/classifier.pb"), folder.path().join("a.pb"));
//! let mut job = Job::new(input, output);
//! job.verify = true;
//! let report = job.run(grapline_passes::registry, |_| {});
//! assert_eq!(report.failure, None);
//! assert!(report.pipeline.is_some_and(|passes| passes.after.total() < passes.before.total()));
//! ```

mod arithmetic;
mod constfold;
mod cse;
mod debug_stripper;
mod dependency;
mod function;
mod layout;
mod linear;
mod loops;
mod lower;
mod matmul;
mod pruning;
mod remap;
mod selector;
mod shape;
mod util;

use grapline_pipeline::{Pass, PassRole, Registry, RulePass};

/// The rules of `rules/*.yaml`.
mod compiled {
    use grapline_rules::BuiltIn;

    use crate::prelude::*;

    include!(concat!(env!("OUT_DIR"), "/compiled.rs"));
}

/// What most rules need.
mod prelude {
    pub use grapline_ir::{AttrValue, Bool, Constant, DType, Effect, Node, NodeId, Op, Operation, Tensor, Value};
    pub use grapline_pipeline::RulePass;
    pub use grapline_rewrite::{
        Action, Editor, Miss, Numerics, Operand, OrMiss, Patch, Roots, Rule, ensure, target_allows,
        util::{constants, ops, perm, shapes},
    };
    pub use grapline_shapes::Dim;
    pub use rustc_hash::{FxHashMap, FxHashSet};
    pub use smallvec::SmallVec;

    pub(crate) use crate::{
        compiled,
        util::{identities, products},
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
    matmul::PASS,
    layout::PASS,
    remap::PASS,
    loops::PASS,
    dependency::PASS,
    lower::PASS,
];

/// Every built-in pass.
pub fn registry() -> Registry {
    let mut registry = Registry::new();
    let resolve_branches = [pruning::PASS, function::PASS, constfold::PASS, loops::PASS, dependency::PASS];
    for pass in PASSES.iter().map(|&pass| Pass::from(pass)) {
        let is = |other: &RulePass| other.name == pass.name();
        registry.register(match () {
            // Grappler has no pass like these, so no toggle determines their position.
            () if is(&linear::PASS) => pass.by_default_after(arithmetic::PASS.name),
            () if is(&matmul::PASS) => pass.by_default_after(arithmetic::PASS.name).with_role(PassRole::TunesProducts),
            () if is(&lower::PASS) => pass.with_role(PassRole::LowersForTarget),
            () if is(&debug_stripper::PASS) => pass.with_role(PassRole::RemovesChecks),
            () if resolve_branches.iter().any(is) => pass.with_role(PassRole::ResolvesBranches),
            () => pass,
        });
    }
    registry
}
