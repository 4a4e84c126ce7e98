//! Hooks into a run, to watch what it computes or to alter it.

use grapline_ir::{NodeId, Operation, Tensor, Value};

/// A node of any graph of a program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeRef {
    /// The position of its function, or `None` in the top graph.
    pub function: Option<usize>,
    pub node: NodeId,
}

/// Each method is called in the order of execution, so once per iteration in a loop.
pub trait Observer {
    /// A tensor of the top graph.
    fn produced(&mut self, _: Value, _: &Tensor) {}

    /// The inputs of a stateless kernel, which may be replaced by others of the same dtype and shape.
    fn before_kernel(&mut self, _: &Operation, _inputs: &mut [Tensor]) {}

    /// The outputs of a stateless node, which may be replaced.
    fn after_kernel(&mut self, _: NodeRef, _: &Operation, _inputs: &[Tensor], _outputs: &mut [Tensor]) {}

    /// A `Switch`, `If` or `Case` has chosen a branch by `selector`. The false branch is 0.
    fn branched(&mut self, _: NodeRef, _selector: &Tensor, _branch: usize) {}
}

impl Observer for () {}

impl<F: FnMut(Value, &Tensor)> Observer for F {
    fn produced(&mut self, value: Value, tensor: &Tensor) {
        self(value, tensor);
    }
}
