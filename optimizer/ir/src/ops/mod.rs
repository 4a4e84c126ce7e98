//! What is known of each op: its signature, defaults and effects.

mod attr;
mod binding;
mod effect;
mod operation;
mod signature;
mod summary;
mod table;

pub use attr::{Attr, AttrValue, FuncRef, PartialShape};
pub use effect::Effect;
pub use operation::{CustomOp, Operation};
pub use signature::{CustomOps, Signature};
pub use table::Op;
