//! Tensors, ops, and the graph that passes work on.

mod codec;
mod function;
mod graph;
mod ops;
mod program;
mod tensor;

pub use codec::{DecodeError, field, split_tensor_name};
pub use function::{Body, Function, Opaque};
pub use graph::{DeviceName, Fault, FaultKind, FrameId, Frames, Graph, Node, NodeId, Use, Value};
pub use ops::{
    Attr, AttrValue, CustomOp, CustomOps, DO_NOT_REMOVE, DataFormat, Effect, FuncRef, OUTPUT_SHAPES, Op, Operation,
    Padding, PartialShape, Signature, UNFUSED,
};
pub use program::Program;
pub use tensor::{Bool, Constant, DType, Dims, Element, MAX_RANK, Tensor, TensorError, element_count};
