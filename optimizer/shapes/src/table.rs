//! The facts of one graph, by node.

use grapline_ir::{NodeId, Value};
use smallvec::SmallVec;

use crate::Fact;

/// The facts of a node's first outputs. Any others are unknown.
pub(crate) type Outputs = SmallVec<[Fact; 1]>;

pub(crate) static UNKNOWN: Fact = Fact::unknown();

#[derive(Debug, Clone, Default)]
pub(crate) struct Table(Vec<Outputs>);

impl Table {
    pub fn with_capacity(nodes: usize) -> Self {
        Self(Vec::with_capacity(nodes))
    }

    #[inline]
    pub fn of(&self, value: Value) -> &Fact {
        self.outputs(value.node).get(value.port()).unwrap_or(&UNKNOWN)
    }

    #[inline]
    pub fn outputs(&self, id: NodeId) -> &[Fact] {
        self.0.get(id.index()).map_or(&[], |outputs| outputs)
    }

    pub fn outputs_mut(&mut self, id: NodeId) -> &mut Outputs {
        if self.0.len() <= id.index() {
            self.0.resize_with(id.index() + 1, Outputs::new);
        }
        &mut self.0[id.index()]
    }
}
