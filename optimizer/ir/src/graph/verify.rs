//! The verifier. It checks that:
//!
//! - every input names a node, and an output that the node has;
//! - a node has the attrs, the number of inputs and the input types that its signature asks for;
//! - every cycle is a loop, and all the inputs of a node come from one frame;
//! - colocation names nodes that exist.
//!
//! Real files violate some of these, so callers compare the faults before and after a change.

use std::fmt;

use super::{Frames, Graph, Node, NodeId};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Fault {
    pub node: String,
    pub kind: FaultKind,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FaultKind {
    AbsentInput,
    NoSuchOutput,
    MissingAttr,
    InputCount,
    InputType,
    Cycle,
    MixedFrames,
    Colocation,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {:?} {}", self.node, self.detail)
    }
}

impl Graph {
    pub fn faults(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        let frames = Frames::of(self);
        for (id, node) in self.nodes() {
            let mut report = |kind, detail| faults.push(Fault { node: node.name().to_owned(), kind, detail });
            self.check_signature(node, &mut report);
            self.check_neighbours(id, &frames, &mut report);
        }
        faults.extend(self.find_cycle().map(|cycle| Fault {
            node: self[cycle[0]].name().to_owned(),
            kind: FaultKind::Cycle,
            detail: "depends on itself".to_owned(),
        }));
        faults
    }

    fn check_signature(&self, node: &Node, report: &mut impl FnMut(FaultKind, String)) {
        let (op, given) = (node.op_name(), node.inputs().len());
        if let Some(attr) = node.missing_attr() {
            report(FaultKind::MissingAttr, format!("lacks the attr {attr:?}, which {op} requires"));
        }
        if let Some(wanted) = node.input_count().filter(|&wanted| wanted != given) {
            return report(FaultKind::InputCount, format!("has {given} inputs, but {op} takes {wanted}"));
        }
        for (index, &input) in node.inputs().iter().enumerate() {
            let (source, port) = (self[input.node].name(), input.port());
            if self[input.node].output_count().is_some_and(|count| port >= count) {
                report(FaultKind::NoSuchOutput, format!("reads output {port} of {source:?}, which has no such output"));
            } else if let (Some(wanted), Some(found)) = (node.input_type(index), self.dtype_of(input))
                && wanted != found
            {
                report(FaultKind::InputType, format!("wants {wanted} as input {index}, but {source:?} gives {found}"));
            }
        }
    }

    fn check_neighbours(&self, id: NodeId, frames: &Frames, report: &mut impl FnMut(FaultKind, String)) {
        let node = &self[id];
        if let Some(source) = node.predecessors().find(|&source| self[source].is_absent()) {
            report(FaultKind::AbsentInput, format!("reads {:?}, which is not in the graph", self[source].name()));
        }
        let mut input_frames = node.predecessors().map(|source| frames.of_outputs(source));
        if input_frames.next().is_some_and(|first| input_frames.any(|frame| frame != first)) {
            report(FaultKind::MixedFrames, "has inputs from different loop frames".to_owned());
        }
        if let Some(name) = node.colocated_with().find(|name| self.find(name).is_none()) {
            report(FaultKind::Colocation, format!("is colocated with {name:?}, which is not in the graph"));
        }
    }
}
