//! Keeps rewrites from bringing in what the model's consumer does not accept.
//!
//! Apart from patches and the two checks here, the editor adds only constants and `Identity` nodes, which every target
//! accepts, and control flow and `NoOp` nodes where the graph has control flow and control edges already.

use grapline_ir::{NodeId, Op, Operation, Value};
use grapline_target::{Inputs, Misreading, Spelling, is_in_whole_idiom, is_loaded};
use smallvec::SmallVec;

use crate::{Editor, Miss, Operand, Patch, ensure, patch::NewNode};

const REFUSED: &str = "the target does not accept an op that it would bring in";

impl Editor<'_> {
    /// Whether there is a target, and it does not accept the node.
    pub fn is_refused(&self, id: NodeId) -> bool {
        let is_opencv = || self.context.target().is_some_and(|target| target.is_opencv());
        !(self.target_allows(&self[id], self[id].inputs()) || is_opencv() && is_in_whole_idiom(self, id))
    }

    /// What the target, if it is OpenCV, gets wrong in the graph. There is nothing until the other passes are done.
    #[doc(hidden)]
    pub fn misreadings(&self) -> Vec<Misreading> {
        let target = self.context.target().filter(|target| target.is_opencv() && self.context.has_settled);
        let reading = target.map(|target| target.read_as_opencv(self, self.shapes(), Spelling::Respelled));
        reading.map(|reading| reading.misreadings).unwrap_or_default()
    }

    /// Has all the readers of `value` read it through `operation`, which must hand it on unchanged.
    #[doc(hidden)]
    pub fn interpose(&mut self, value: Value, role: &str, operation: Operation) -> Result<(), Miss> {
        ensure(self.target_allows(&operation, &[value]), REFUSED)?;
        ensure(!self.is_volatile(value) && !self[value.node].op().is_control_flow(), "its input is no plain tensor")?;
        let (readers, name) = (Vec::from_iter(self.uses_of(value)), format!("{}/{role}", self[value.node].name()));
        let between = self.add_beside(value.node, &name, operation, &[value], &[]);
        for used in readers {
            self.graph.set_input(used.node, used.index(), between.into());
            self.touched.push(used.node);
        }
        Ok(())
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
        let refused = doomed.iter().filter(|&&id| !self.target_allows(&self[id], self[id].inputs()));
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
