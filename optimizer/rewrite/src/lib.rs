//! Rules, the patches that they propose, and the one place where patches are applied.
//!
//! A rule only reads. Preserved names, control edges, deadness, loop frames, gradients, static shapes and the size
//! of the model are looked after by the [`Editor`], so a rule can be written as if the graph were plain arithmetic.

mod aliasing;
mod apply;
mod branches;
mod bypass;
mod call_edits;
mod call_group;
mod calls;
mod condition;
mod context;
mod copies;
mod driver;
mod editor;
mod flow;
mod gelu;
mod gradient_paths;
mod gradients;
mod growth;
mod inline;
mod loops;
mod lowering;
mod patch;
mod pieces;
mod program_editor;
mod query;
mod rounding;
mod rule;
mod safeguards;
mod static_shapes;
mod target;
mod tensor_array;
mod trace;
mod traits;
mod waits;

pub use call_group::{CallGroup, CallKind, Site, body_of};
pub use calls::{Calls, asks_for_xla};
pub use context::{Numerics, PassContext, PassError};
pub use driver::run_rules;
pub use editor::Editor;
pub(crate) use editor::Inferred;
pub use flow::Flow;
pub use gradients::is_differentiable;
pub(crate) use growth::Budget;
pub use growth::{COPIED_BYTES, WEIGHT_FROM};
pub use loops::LoopVariable;
pub use patch::{Operand, Patch};
pub use program_editor::{Analyses, ProgramEditor, call_sites};
pub(crate) use rounding::Discontinuities;
pub use rule::{Action, Miss, OrMiss, Roots, Rule, ensure};
pub use safeguards::apply_safeguards;
pub use trace::{Explanation, HeldBack, Rewrite, Trace};
