//! What a rule returns: the change that it proposes at one node, its root.

use grapline_ir::{AttrValue, Constant, Node, NodeId, Operation, Value};
use smallvec::SmallVec;

use crate::Rewiring;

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
pub(crate) struct NewNode {
    /// The node is named `ROOT/role`.
    pub role: &'static str,
    pub operation: Operation,
    pub inputs: SmallVec<[Operand; 4]>,
}

/// A change other than replacing the root's outputs.
#[derive(Debug)]
pub(crate) enum Edit {
    /// Sorted.
    RemoveControls(Vec<NodeId>),
    RemoveUnneeded,
    RemoveUnread,
    MergeInto(NodeId),
    Inline {
        function: usize,
        bindings: Vec<(String, AttrValue)>,
    },
    Interpose {
        value: Value,
        role: &'static str,
        operation: Operation,
    },
    Rewire(Rewiring),
    /// The replacement of another node, which is applied together with the root's.
    Paired(NodeId, Patch),
}

/// Usually new nodes, and a replacement for each output of the root. They may read only what the root depends on.
#[derive(Debug, Default)]
pub struct Patch {
    pub(crate) nodes: SmallVec<[NewNode; 1]>,
    /// `None` for an output that the patch does not replace, which is fine if it has no consumers.
    pub(crate) outputs: SmallVec<[Option<Operand>; 1]>,
    pub(crate) edit: Option<Box<Edit>>,
    pub(crate) preserves_effects: bool,
    pub(crate) keeps_gradients: bool,
    pub(crate) allows_partial: bool,
    pub(crate) allows_growth: bool,
    pub(crate) is_inexact: bool,
    pub(crate) changes_only_layout: bool,
    pub(crate) may_replace_gelu: bool,
}

impl Patch {
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the root's output with `value`.
    pub fn forward(value: Value) -> Self {
        Self::new().with_output(value)
    }

    /// The root's outputs are these constants.
    pub fn constants(values: impl IntoIterator<Item = impl Into<Constant>>) -> Self {
        let mut patch = Self::new();
        let outputs: SmallVec<[_; 1]> = values.into_iter().map(|value| Some(patch.constant("value", value))).collect();
        patch.with_outputs(outputs)
    }

    /// Removes these control inputs of the root. The rule guarantees that they are redundant.
    pub fn remove_controls(sources: impl IntoIterator<Item = NodeId>) -> Self {
        let mut sources = Vec::from_iter(sources);
        sources.sort_unstable();
        Edit::RemoveControls(sources).into()
    }

    /// Removes a root that no preserved node needs, with the nodes that use it.
    pub fn remove_unneeded() -> Self {
        Edit::RemoveUnneeded.into()
    }

    /// Removes a root that has only control users. They get its dependencies instead.
    pub fn remove_unread() -> Self {
        Edit::RemoveUnread.into()
    }

    /// Moves the root's users to `original`, which computes the same.
    pub fn merge_into(original: NodeId) -> Self {
        Edit::MergeInto(original).into()
    }

    /// Inlines the function at this index of the library, with `bindings` for its attrs. It must have no TF1 control
    /// flow, and no side effects except those that its results and control results depend on.
    pub fn inline(function: usize, bindings: Vec<(String, AttrValue)>) -> Self {
        Edit::Inline { function, bindings }.into()
    }

    /// Inserts `operation` between `value` and all its consumers. It must forward `value` unchanged.
    pub fn interpose(value: Value, role: &'static str, operation: Operation) -> Self {
        Edit::Interpose { value, role, operation }.into()
    }

    /// Replaces `other` too, where neither replacement is right alone. The root must have no control input to lose.
    #[must_use]
    pub fn together_with(self, other: NodeId, patch: Self) -> Self {
        Self { edit: Some(Box::new(Edit::Paired(other, patch))), ..self }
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

    /// Adds a copy of `node` with `first` as its first input.
    pub fn add_like(&mut self, role: &'static str, node: &Node, first: impl Into<Operand>) -> Operand {
        let others = node.inputs().iter().skip(1).map(|&input| input.into());
        self.add(role, node.operation().clone(), std::iter::once(first.into()).chain(others))
    }

    pub fn constant(&mut self, role: &'static str, value: impl Into<Constant>) -> Operand {
        self.add(role, Operation::of_constant(value), [] as [Operand; 0])
    }

    /// Ends the patch: the root becomes this op, with these inputs, and keeps its name.
    #[must_use]
    pub fn replace_root(mut self, operation: Operation, inputs: impl IntoIterator<Item = impl Into<Operand>>) -> Self {
        let (index, count) = (self.nodes.len(), operation.output_count().unwrap_or(1));
        self.add("new", operation, inputs);
        self.with_outputs((0..count).map(|port| Some(Operand::New { index, port })))
    }

    /// Ends the patch: `output` replaces the root's first output.
    #[must_use]
    pub fn with_output(self, output: impl Into<Operand>) -> Self {
        self.with_outputs([Some(output.into())])
    }

    #[must_use]
    pub fn with_outputs(mut self, outputs: impl IntoIterator<Item = Option<Operand>>) -> Self {
        self.outputs = outputs.into_iter().collect();
        self
    }

    /// Asserts that the patch keeps the root's side effect, or that it is unobservable. Without this, only a pure root
    /// is replaced.
    #[must_use]
    pub fn preserves_effects(mut self) -> Self {
        self.preserves_effects = true;
        self
    }

    /// Asserts that the new ops have the gradient of the old, where the editor cannot tell from their properties.
    #[must_use]
    pub fn keeps_gradients(mut self) -> Self {
        self.keeps_gradients = true;
        self
    }

    /// Applies the patch even if it replaces only some of the needed outputs. The root must be pure, and stays for the
    /// others.
    #[must_use]
    pub fn allow_partial(mut self) -> Self {
        self.allows_partial = true;
        self
    }

    /// Lifts the bound on new constants, for a rewrite that the user asked for.
    #[must_use]
    pub fn allow_growth(mut self) -> Self {
        self.allows_growth = true;
        self
    }

    /// Declares that floats may be rounded differently. Below `fast`, the patch is declined where that could flip an
    /// integer.
    #[must_use]
    pub fn inexact(mut self) -> Self {
        self.is_inexact = true;
        self
    }

    /// Declares that the root keeps its op and changes only its data layout, as its neighbours will too.
    #[must_use]
    pub fn changes_only_layout(mut self) -> Self {
        self.changes_only_layout = true;
        self
    }

    /// Lets the patch replace a GELU with other ops, for a user's rule or for the form that a plugin matches.
    #[must_use]
    pub fn may_replace_gelu(mut self) -> Self {
        self.may_replace_gelu = true;
        self
    }

    /// Every tensor of the graph that the patch reads.
    pub fn reads(&self) -> impl Iterator<Item = Value> {
        let operands = self.nodes.iter().flat_map(|node| &node.inputs).chain(self.outputs.iter().flatten());
        operands.filter_map(|operand| match operand {
            Operand::Existing(value) => Some(*value),
            Operand::New { .. } => None,
        })
    }

    /// The tensors of the graph that `output` is computed from.
    pub(crate) fn reads_for(&self, output: Operand) -> SmallVec<[Value; 4]> {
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

impl From<Edit> for Patch {
    fn from(edit: Edit) -> Self {
        Self { edit: Some(Box::new(edit)), ..Self::default() }
    }
}

impl From<Rewiring> for Patch {
    fn from(rewiring: Rewiring) -> Self {
        Edit::Rewire(rewiring).into()
    }
}
