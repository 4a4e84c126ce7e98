//! What is known of each op: its signature, defaults and effects.

mod attr;
mod binding;
mod effect;
mod operation;
mod properties;
mod signature;
mod static_shape;
mod summary;
mod table;
mod views;

pub use attr::{Attr, AttrValue, FuncRef};
pub use effect::Effect;
pub use operation::{CustomOp, Operation};
pub use signature::{CustomOps, Signature};
pub use static_shape::{OUTPUT_SHAPES, PartialShape};
pub use table::Op;
pub use views::{DO_NOT_REMOVE, DataFormat, Padding, UNFUSED};
