//! What is known of each op: its signature, defaults and effects.

mod attr;
mod binding;
mod effect;
mod operation;
mod signature;
mod static_shape;
mod summary;
mod table;

pub use attr::{Attr, AttrValue, FuncRef};
pub use effect::Effect;
pub use operation::{CustomOp, Operation};
pub use signature::{CustomOps, Signature};
pub use static_shape::{OUTPUT_SHAPES, PartialShape};
pub use table::Op;
