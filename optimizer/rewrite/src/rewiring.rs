//! A patch for TF1 control flow, where several nodes change in one step and edges say which branch or loop a node is
//! in.

use std::sync::Arc;

use grapline_ir::{Attr, NodeId, Operation};

use crate::{Dependency, Operand};

/// Steps that are applied in order. Unlike with other patches, the rule itself must keep deadness, frames and preserved
/// names correct.
#[derive(Debug, Default)]
pub struct Rewiring(pub(crate) Vec<Step>);

/// An [`Operand::New`] is the node that the step of that index added.
#[derive(Debug)]
pub(crate) enum Step {
    Add { beside: NodeId, name: String, node: NodeSpec },
    ControlSource { dep: Dependency, replaced: NodeId },
    Replace(NodeId, NodeSpec),
    SetAttr(NodeId, Arc<Attr>),
    Redirect(NodeId, Vec<Option<Operand>>),
    RemoveIfUnused(NodeId),
}

#[derive(Debug)]
pub(crate) struct NodeSpec {
    pub operation: Operation,
    pub inputs: Vec<Operand>,
    pub controls: Vec<Operand>,
}

impl Rewiring {
    /// Adds a node on the device, and in the frame, of `beside`.
    pub fn add(
        &mut self,
        beside: NodeId,
        name: String,
        operation: Operation,
        inputs: &[Operand],
        controls: &[Operand],
    ) -> Operand {
        self.push(Step::Add {
            beside,
            name,
            node: NodeSpec { operation, inputs: inputs.into(), controls: controls.into() },
        })
    }

    /// For each dependency, a node other than `replaced` to draw a control edge from. The patch is declined if there is
    /// none.
    pub fn control_sources(&mut self, deps: &[Dependency], replaced: NodeId) -> Vec<Operand> {
        deps.iter().map(|&dep| self.push(Step::ControlSource { dep, replaced })).collect()
    }

    /// Replaces a node's op and edges. Predecessors that become unused are removed.
    pub fn replace(&mut self, id: NodeId, operation: Operation, inputs: &[Operand], controls: &[Operand]) {
        self.push(Step::Replace(id, NodeSpec { operation, inputs: inputs.into(), controls: controls.into() }));
    }

    pub fn set_attr(&mut self, id: NodeId, attr: Arc<Attr>) {
        self.push(Step::SetAttr(id, attr));
    }

    /// Points the consumers of each output of `id` at the tensor with that index in `outputs`, if there is one.
    pub fn redirect_consumers(&mut self, id: NodeId, outputs: &[Option<Operand>]) {
        self.push(Step::Redirect(id, outputs.into()));
    }

    pub fn remove_if_unused(&mut self, id: NodeId) {
        self.push(Step::RemoveIfUnused(id));
    }

    fn push(&mut self, step: Step) -> Operand {
        self.0.push(step);
        Operand::New { index: self.0.len() - 1, port: 0 }
    }
}
