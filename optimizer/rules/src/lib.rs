//! Runs the rules of rule files, the user's and the built-in ones alike. `docs/rules.md` describes the language.
//!
//! A rule that `grapline-rule-syntax` has compiled is linked against the op table. An index finds its candidates among
//! the nodes, the matcher binds its variables, and the evaluator builds a patch, which the editor applies like any other.

mod built_in;
mod evaluate;
mod index;
mod instance;
mod link;
mod load;
mod matcher;
mod operation;
mod reference;
mod value;

pub use built_in::BuiltIn;
pub use grapline_rule_syntax::Function;
pub use instance::{Instance, Instances};
pub use link::Linked;
pub use load::Rules;
pub use value::attr_text;
