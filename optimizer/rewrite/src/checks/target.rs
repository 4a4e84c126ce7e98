//! Keeps rewrites from adding ops that the `--target` does not accept.
//!
//! Apart from patches and the two checks here, the editor adds only constants and `Identity` nodes, which every target
//! accepts, and control flow and `NoOp` nodes where the graph has control flow and control edges already.

use grapline_ir::{NodeId, Op, Operation, Value};
use grapline_target::{Inputs, is_loaded};
use smallvec::SmallVec;

use crate::{Editor, Miss, Operand, Patch, patch::NewNode};

pub(crate) const REFUSED: &str = "the target does not accept an op that it would add";

/// Whether the target, if there is one, would accept this op on these inputs.
pub fn target_allows(editor: &Editor, operation: &Operation, inputs: &[Value]) -> bool {
    let inputs: SmallVec<[Operand; 4]> = inputs.iter().map(|&input| input.into()).collect();
    let inputs = Operands { editor, added: &[], inputs: &inputs };
    editor.context.target().is_none_or(|target| target.allows(operation, &inputs))
}

/// The same for each node that the patch adds.
pub fn target_allows_all(editor: &Editor, patch: &Patch) -> bool {
    check_target(editor, patch, &[]).is_ok()
}

/// A new node that the target rejects must replace a rejected node of the same kind.
pub(crate) fn check_target(editor: &Editor, patch: &Patch, removed: &[NodeId]) -> Result<(), Miss> {
    let Some(target) = editor.context.target() else { return Ok(()) };
    let rejected = removed.iter().filter(|&&id| !target_allows(editor, &editor[id], editor[id].inputs()));
    let mut replaced: SmallVec<[Op; 8]> = rejected.map(|&id| editor[id].op()).collect();
    for node in patch.nodes.iter().filter(|node| !matches!(node.operation.op(), Op::Const | Op::Identity)) {
        if !target.allows(&node.operation, &Operands { editor, added: &patch.nodes, inputs: &node.inputs }) {
            // An `If` or a `Case` first becomes a plain call or an `IdentityN`, which other rules then remove.
            let op = node.operation.op();
            let is_alike = |old: &Op| *old == op || old.is_call() && (op.is_call() || op == Op::IdentityN);
            replaced.swap_remove(replaced.iter().position(is_alike).ok_or(Miss(REFUSED))?);
        }
    }
    Ok(())
}

/// Inlining may leave a `NoOp` and an `IdentityN`. The target must accept those, unless it rejects the call too.
pub(crate) fn check_target_can_inline(editor: &Editor, call: NodeId) -> Result<(), Miss> {
    let call = if editor[call].op() == Op::Other { Op::PartitionedCall } else { editor[call].op() };
    match editor.check_target_has(call) {
        Ok(()) => editor.check_target_has(Op::NoOp).and(editor.check_target_has(Op::IdentityN)),
        Err(_) => Ok(()),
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

    fn sizes(&self, index: usize) -> Option<Vec<Option<i64>>> {
        Some(match *self.inputs.get(index)? {
            Operand::Existing(value) => self.editor.fact(value).dims()?.iter().map(|dim| dim.known()).collect(),
            Operand::New { index, .. } => {
                self.added[index].operation.tensor("value")?.shape().iter().map(|&size| Some(size as i64)).collect()
            }
        })
    }

    fn ints(&self, index: usize) -> Option<Vec<i64>> {
        const MAX_BYTES: usize = 4096;
        match *self.inputs.get(index)? {
            Operand::Existing(value) => self.editor.fact(value).known_elements(),
            Operand::New { index, .. } => {
                self.added[index].operation.tensor("value")?.to_tensor(MAX_BYTES).ok()?.to_ints()
            }
        }
    }
}
