//! Nodes, and the ids that refer to them and their outputs.

use std::{ops::Deref, sync::Arc};

use bytes::Bytes;
use smallvec::SmallVec;

use crate::{Constant, Operation};

/// A node of one graph. Ids are never reused, so they can index side tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(super) u32);

impl NodeId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn output(self, port: usize) -> Value {
        Value { node: self, port: port as u32 }
    }
}

/// One output of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value {
    pub node: NodeId,
    port: u32,
}

impl Value {
    #[inline]
    pub fn port(self) -> usize {
        self.port as usize
    }
}

impl From<NodeId> for Value {
    #[inline]
    fn from(node: NodeId) -> Self {
        node.output(0)
    }
}

/// One data input of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Use {
    pub node: NodeId,
    pub(super) index: u32,
}

impl Use {
    #[inline]
    pub fn index(self) -> usize {
        self.index as usize
    }
}

/// One end of a control edge. `twin` is the index of the other end, so that removal takes constant time.
#[derive(Debug, Clone, Copy)]
pub(super) struct Link {
    pub node: NodeId,
    pub twin: u32,
}

#[derive(Debug, Clone, Default)]
pub(super) struct ControlEdges {
    pub inputs: SmallVec<[Link; 2]>,
    pub users: SmallVec<[Link; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Present,
    /// Named by an input, but not in the file.
    Absent,
    Removed,
}

/// A node. It derefs to its [`Operation`]; all edits go through the [`Graph`](super::Graph).
#[derive(Debug, Clone)]
pub struct Node {
    pub(super) name: Box<str>,
    pub(super) operation: Operation,
    pub(super) device: Option<Arc<str>>,
    pub(super) inputs: SmallVec<[Value; 2]>,
    /// For each input, its index in the producer's `uses`.
    pub(super) use_slots: SmallVec<[u32; 4]>,
    pub(super) uses: SmallVec<[Use; 2]>,
    pub(super) control: Option<Box<ControlEdges>>,
    /// The `NodeDef` that it was read from, which holds the fields that the IR does not model.
    pub(super) origin: Bytes,
    pub(super) presence: Presence,
    pub(super) is_pristine: bool,
    pub(super) is_retyped: bool,
    pub(super) is_preserved: bool,
    pub(super) is_fed: bool,
    pub(super) is_assumed: bool,
}

impl Deref for Node {
    type Target = Operation;

    #[inline]
    fn deref(&self) -> &Operation {
        &self.operation
    }
}

impl Node {
    pub(super) fn new(name: Box<str>, operation: Operation) -> Self {
        Self {
            name,
            is_fed: operation.op().is_placeholder(),
            operation,
            device: None,
            inputs: SmallVec::new(),
            use_slots: SmallVec::new(),
            uses: SmallVec::new(),
            control: None,
            origin: Bytes::new(),
            presence: Presence::Present,
            is_pristine: false,
            is_retyped: false,
            is_preserved: false,
            is_assumed: false,
        }
    }

    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    #[inline]
    pub fn operation(&self) -> &Operation {
        &self.operation
    }

    /// The requested device as written, or `None`.
    #[inline]
    pub fn device(&self) -> Option<&Arc<str>> {
        self.device.as_ref()
    }

    #[inline]
    pub fn inputs(&self) -> &[Value] {
        &self.inputs
    }

    /// The data inputs that read any output of this node.
    #[inline]
    pub fn uses(&self) -> &[Use] {
        &self.uses
    }

    /// The control inputs, without duplicates.
    #[inline]
    pub fn controls(&self) -> impl ExactSizeIterator<Item = NodeId> + Clone {
        self.control_links().iter().map(|link| link.node)
    }

    /// The nodes that have this one as a control input, without duplicates.
    #[inline]
    pub fn control_users(&self) -> impl ExactSizeIterator<Item = NodeId> + Clone {
        self.control_user_links().iter().map(|link| link.node)
    }

    /// The producers of the data inputs, then the control inputs. A node may appear more than once.
    #[inline]
    pub fn predecessors(&self) -> impl Iterator<Item = NodeId> + Clone {
        self.inputs.iter().map(|input| input.node).chain(self.controls())
    }

    /// The consumers of the outputs, then the control dependents. A node may appear more than once.
    #[inline]
    pub fn successors(&self) -> impl Iterator<Item = NodeId> + Clone {
        self.uses.iter().map(|used| used.node).chain(self.control_users())
    }

    /// Whether the node has no consumers and no control dependents.
    #[inline]
    pub fn is_unused(&self) -> bool {
        self.uses.is_empty() && self.control_user_links().is_empty()
    }

    /// Whether the node must stay, under its name and with all its outputs: it is fetched, kept or fed.
    #[inline]
    pub fn is_preserved(&self) -> bool {
        self.is_preserved || self.is_fed
    }

    /// Whether the user may feed its outputs, so that nothing can be assumed about them. True of any placeholder.
    #[inline]
    pub fn is_fed(&self) -> bool {
        self.is_fed
    }

    /// Whether a rewrite relied on this constant's value, so that feeding it no longer has the original effect.
    pub fn is_assumed(&self) -> bool {
        self.is_assumed
    }

    /// Whether the node is a stand-in for a name that an input refers to, but the file does not define.
    #[inline]
    pub fn is_absent(&self) -> bool {
        self.presence == Presence::Absent
    }

    #[inline]
    pub fn is_removed(&self) -> bool {
        self.presence == Presence::Removed
    }

    /// Whether the op is known, no attr is missing, and the inputs are as many as the signature says.
    #[inline]
    pub fn matches_signature(&self) -> bool {
        self.input_count() == Some(self.inputs.len()) && self.missing_attr().is_none()
    }

    /// The value of a `Const` that is not fed. It may still have control inputs.
    #[inline]
    pub fn constant(&self) -> Option<&Constant> {
        if self.op().is_const() && !self.is_fed { self.constant_value() } else { None }
    }

    pub(crate) fn origin(&self) -> &Bytes {
        &self.origin
    }

    /// Whether the node is unchanged since it was read.
    pub fn is_pristine(&self) -> bool {
        self.is_pristine
    }

    /// Whether the op or its outputs may differ from those that [`Self::origin`] gives types for.
    pub(crate) fn is_retyped(&self) -> bool {
        self.is_retyped
    }

    #[inline]
    pub(super) fn control_links(&self) -> &[Link] {
        self.control.as_ref().map_or(&[], |edges| &edges.inputs)
    }

    #[inline]
    pub(super) fn control_user_links(&self) -> &[Link] {
        self.control.as_ref().map_or(&[], |edges| &edges.users)
    }

    pub(super) fn control_mut(&mut self) -> &mut ControlEdges {
        self.control.get_or_insert_default()
    }
}
