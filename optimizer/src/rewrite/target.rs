//! Keeps rewrites from bringing in what the model's consumer does not accept.
//!
//! Apart from patches and the two checks here, the editor adds only constants and `Identity` nodes, which every target
//! accepts, and control flow and `NoOp` nodes where the graph has control flow and control edges already.

use grapline_ir::{NodeId, Op, Operation, Value};
use smallvec::SmallVec;

use super::{Editor, Miss, Operand, Patch, ensure, patch::NewNode};
use crate::target::{Inputs, is_loaded};

const REFUSED: &str = "the target does not accept an op that it would bring in";

impl Editor<'_> {
    /// Whether there is a target, and it does not accept the node.
    pub fn is_refused(&self, id: NodeId) -> bool {
        !self.target_allows(&self[id], self[id].inputs())
    }

    /// Whether the target, if there is one, would accept this op on these inputs.
    pub fn target_allows(&self, operation: &Operation, inputs: &[Value]) -> bool {
        let inputs: SmallVec<[Operand; 4]> = inputs.iter().map(|&input| input.into()).collect();
        let inputs = Operands { editor: self, added: &[], inputs: &inputs };
        self.context.target().is_none_or(|target| target.allows(operation, &inputs))
    }

    /// A new node that is refused must take the place of one of its kind that is refused too.
    pub(super) fn check_target(&self, patch: &Patch, doomed: &[NodeId]) -> Result<(), Miss> {
        let Some(target) = self.context.target() else { return Ok(()) };
        let refused = doomed.iter().filter(|&&id| self.is_refused(id));
        let mut going: SmallVec<[Op; 8]> = refused.map(|&id| self[id].op()).collect();
        for node in patch.nodes.iter().filter(|node| !matches!(node.operation.op(), Op::Const | Op::Identity)) {
            if !target.allows(&node.operation, &Operands { editor: self, added: &patch.nodes, inputs: &node.inputs }) {
                // A branch becomes a plain call, or an `IdentityN`, on its way out.
                let op = node.operation.op();
                let is_alike = |old: &Op| *old == op || old.is_call() && (op.is_call() || op == Op::IdentityN);
                going.swap_remove(going.iter().position(is_alike).ok_or(Miss(REFUSED))?);
            }
        }
        Ok(())
    }

    pub(super) fn check_target_has(&self, op: Op) -> Result<(), Miss> {
        ensure(self.context.target().is_none_or(|target| target.accepts(op.name())), REFUSED)
    }

    /// What stands for the start and the end of a call may have to stay, which is no loss if the call is refused.
    pub(super) fn check_target_can_inline(&self, call: NodeId) -> Result<(), Miss> {
        let call = if self[call].op() == Op::Other { Op::PartitionedCall } else { self[call].op() };
        match self.check_target_has(call) {
            Ok(()) => self.check_target_has(Op::NoOp).and(self.check_target_has(Op::IdentityN)),
            Err(_) => Ok(()),
        }
    }
}

/// The inputs of a node of the graph, or of a patch that has the nodes `added`.
struct Operands<'a> {
    editor: &'a Editor<'a>,
    added: &'a [NewNode],
    inputs: &'a [Operand],
}

impl Inputs for Operands<'_> {
    fn is_constant(&self, index: usize) -> Option<bool> {
        Some(match *self.inputs.get(index)? {
            Operand::Existing(value) => is_loaded(self.editor, value.node),
            Operand::New { index, .. } => self.added[index].operation.op() == Op::Const,
        })
    }

    fn rank(&self, index: usize) -> Option<usize> {
        match *self.inputs.get(index)? {
            Operand::Existing(value) => self.editor.fact(value).rank(),
            Operand::New { index, .. } => Some(self.added[index].operation.tensor("value")?.shape().len()),
        }
    }
}
