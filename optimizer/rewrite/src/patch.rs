//! A proposed replacement for the outputs of one node.

use grapline_ir::{Constant, Node, NodeId, Operation, Value};
use smallvec::SmallVec;

/// A tensor in a patch: one that the graph has, or an output of a node that the patch adds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Existing(Value),
    New { index: usize, port: usize },
}

impl Operand {
    /// Another output of the same node.
    #[must_use]
    pub fn at_port(self, port: usize) -> Self {
        match self {
            Self::Existing(value) => Self::Existing(value.node.output(port)),
            Self::New { index, .. } => Self::New { index, port },
        }
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Existing(value)
    }
}

impl From<NodeId> for Operand {
    fn from(node: NodeId) -> Self {
        Self::Existing(node.into())
    }
}

#[derive(Debug)]
pub(super) struct NewNode {
    /// Follows the root's name in the node's own.
    pub role: &'static str,
    pub operation: Operation,
    pub inputs: SmallVec<[Operand; 4]>,
}

/// New nodes, and what stands for each output of the root. It may read only what the root depends on.
#[derive(Debug, Default)]
pub struct Patch {
    pub(super) nodes: SmallVec<[NewNode; 1]>,
    /// `None` where the patch has nothing to offer, which is fine if nothing reads that output.
    pub(super) outputs: SmallVec<[Option<Operand>; 1]>,
    pub(super) answers_for_effect: bool,
    pub(super) may_leave_root: bool,
    pub(super) may_bloat: bool,
    pub(super) rounds_otherwise: bool,
    pub(super) only_moves_axes: bool,
}

impl Patch {
    pub fn new() -> Self {
        Self::default()
    }

    /// The root gives what `value` gives.
    pub fn forward(value: Value) -> Self {
        Self::new().giving(value)
    }

    /// The root's outputs are these constants.
    pub fn constants(values: impl IntoIterator<Item = impl Into<Constant>>) -> Self {
        let mut patch = Self::new();
        let outputs: SmallVec<[_; 1]> = values.into_iter().map(|value| Some(patch.constant("value", value))).collect();
        patch.giving_each(outputs)
    }

    /// Adds a node, and returns its first output. Its operands must be in the graph or the patch already.
    pub fn add(
        &mut self,
        role: &'static str,
        operation: Operation,
        inputs: impl IntoIterator<Item = impl Into<Operand>>,
    ) -> Operand {
        self.nodes.push(NewNode { role, operation, inputs: inputs.into_iter().map(Into::into).collect() });
        Operand::New { index: self.nodes.len() - 1, port: 0 }
    }

    /// Adds a copy of `node` that reads `first` in place of its first input.
    pub fn add_like(&mut self, role: &'static str, node: &Node, first: impl Into<Operand>) -> Operand {
        let others = node.inputs().iter().skip(1).map(|&input| input.into());
        self.add(role, node.operation().clone(), std::iter::once(first.into()).chain(others))
    }

    pub fn constant(&mut self, role: &'static str, value: impl Into<Constant>) -> Operand {
        self.add(role, Operation::of_constant(value), [] as [Operand; 0])
    }

    /// Ends the patch: the root becomes this op, with these inputs, and keeps its name.
    #[must_use]
    pub fn becoming(mut self, operation: Operation, inputs: impl IntoIterator<Item = impl Into<Operand>>) -> Self {
        let (index, count) = (self.nodes.len(), operation.output_count().unwrap_or(1));
        self.add("new", operation, inputs);
        self.giving_each((0..count).map(|port| Some(Operand::New { index, port })))
    }

    /// Ends the patch: `output` stands for the root's first output.
    #[must_use]
    pub fn giving(self, output: impl Into<Operand>) -> Self {
        self.giving_each([Some(output.into())])
    }

    #[must_use]
    pub fn giving_each(mut self, outputs: impl IntoIterator<Item = Option<Operand>>) -> Self {
        self.outputs = outputs.into_iter().collect();
        self
    }

    /// Vouches that the root's own effect is kept by the patch, or can never be seen. Without this only a pure root
    /// is replaced.
    #[must_use]
    pub fn answering_for_effect(mut self) -> Self {
        self.answers_for_effect = true;
        self
    }

    /// Makes the patch worth applying to the readers that it can serve, though a pure root stays for others.
    #[must_use]
    pub fn even_in_part(mut self) -> Self {
        self.may_leave_root = true;
        self
    }

    /// Lifts the bound on new constants, for a rewrite that the user asked for.
    #[must_use]
    pub fn at_any_size(mut self) -> Self {
        self.may_bloat = true;
        self
    }

    /// Says that floats may come out rounded in another way. Such a patch is declined where that could flip an integer.
    #[must_use]
    pub fn inexact(mut self) -> Self {
        self.rounds_otherwise = true;
        self
    }

    /// Says that the root stays the op that it is, in another layout that its neighbours take in their turn.
    #[must_use]
    pub fn in_another_layout(mut self) -> Self {
        self.only_moves_axes = true;
        self
    }

    /// Every tensor of the graph that the patch reads.
    pub(super) fn reads(&self) -> impl Iterator<Item = Value> {
        let operands = self.nodes.iter().flat_map(|node| &node.inputs).chain(self.outputs.iter().flatten());
        operands.filter_map(|operand| match operand {
            Operand::Existing(value) => Some(*value),
            Operand::New { .. } => None,
        })
    }

    /// The tensors of the graph that `output` is computed from.
    pub(super) fn reads_for(&self, output: Operand) -> SmallVec<[Value; 4]> {
        let (mut reads, mut visited) = (SmallVec::new(), SmallVec::<[usize; 8]>::new());
        let mut pending: SmallVec<[Operand; 8]> = [output].into_iter().collect();
        while let Some(operand) = pending.pop() {
            match operand {
                Operand::Existing(value) => reads.push(value),
                Operand::New { index, .. } if self.nodes[index].inputs.is_empty() || visited.contains(&index) => {}
                Operand::New { index, .. } => {
                    visited.push(index);
                    pending.extend(self.nodes[index].inputs.iter().rev().copied());
                }
            }
        }
        reads
    }
}
