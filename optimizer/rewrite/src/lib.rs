//! Rules, the patches that they propose, and the one place where patches are applied.
//!
//! A rule only reads. Preserved names, control edges, deadness, loop frames, gradients, static shapes and the size of
//! the model are handled by the [`Editor`], so a rule can be written as if the graph were plain arithmetic.

mod analysis;
mod apply;
mod checks;
mod context;
mod driver;
mod editor;
mod patch;
mod program;
mod rewiring;
mod rule;
mod safeguards;
mod trace;
pub mod util;

pub use analysis::{
    calls::{CallGraph, asks_for_xla},
    condition::Condition,
    deadness::{Deadness, edges_of},
    needed_nodes,
};
pub use checks::{
    gradients::is_differentiable,
    growth::{COPIED_BYTES, MIN_WEIGHT_ELEMENTS, stored_size},
    lowering::check_runs_whole,
    target::{target_allows, target_allows_all},
};
pub use context::{Numerics, PassContext, PassError};
pub use driver::{RuleIndex, run_indexed_rules, run_rules};
pub use editor::{
    Editor,
    dependencies::{Controls, Dependencies, Dependency},
};
pub use patch::{Operand, Patch};
pub use program::{
    Analyses, ProgramEditor,
    call_group::{CallGroup, CallKind, Site, body_of},
    call_sites,
    hoist::Hoisted,
    patch::{FunctionPatch, NewCall},
    precompute::Precomputed,
};
pub use rewiring::Rewiring;
pub use rule::{Action, Matcher, Miss, OpSet, OrMiss, Roots, Rule, ensure};
pub use safeguards::{apply_safeguards, fusion::FusedMatMuls, inlining::let_grappler_inline};
pub use trace::{Explanation, HeldBack, Rewrite, Trace};
