//! The graph IR, used for both a model's top graph and function bodies.
//!
//! The edits here only keep use lists consistent. Preserving semantics is up to the caller.

mod colocation;
mod device;
mod edges;
mod frames;
mod node;
mod op_set;
mod order;
mod verify;

use std::{hash::BuildHasher, ops::Index, sync::Arc};

use bytes::Bytes;
use hashbrown::{HashTable, hash_table::Entry};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use device::DeviceName;
pub use frames::{FrameId, Frames};
use node::Presence;
pub use node::{Node, NodeId, Use, Value};
pub use verify::{Fault, FaultKind};

use crate::{DType, Op, Operation};

#[derive(Debug, Clone, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// Includes removed nodes, so that a name is never reused.
    names: HashTable<NodeId>,
    op_set: op_set::OpSet,
    /// Indexed by id; false once a node is removed. Iteration skips removed nodes without loading them.
    is_live: Vec<bool>,
    present: usize,
    control_edges: usize,
    revision: u64,
    producer_version: i32,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

fn hash_of(name: &str) -> u64 {
    FxBuildHasher.hash_one(name)
}

impl Graph {
    /// An empty graph with this `GraphDef` producer version.
    pub fn new(producer_version: i32) -> Self {
        Self { producer_version, ..Self::default() }
    }

    pub fn producer_version(&self) -> i32 {
        self.producer_version
    }

    /// The number of nodes, not counting removed and absent ones.
    pub fn node_count(&self) -> usize {
        self.present
    }

    /// One more than the largest [`NodeId::index`]: the length of a side table.
    pub fn id_bound(&self) -> usize {
        self.nodes.len()
    }

    /// Grows with every edit.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Whether some node is new, or no longer as it was read.
    pub fn is_edited(&self) -> bool {
        self.present_nodes().any(|(_, node)| !node.is_pristine)
    }

    /// The nodes that are not removed, absent ones included, in the order of their ids.
    #[inline]
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> + Clone {
        let all = self.nodes.iter().zip(&self.is_live).enumerate();
        all.filter(|(_, (_, is_live))| **is_live).map(|(index, (node, _))| (NodeId(index as u32), node))
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.find_even_removed(name).filter(|&id| !self[id].is_removed())
    }

    /// Like [`Self::nodes`], without [absent](Node::is_absent) nodes.
    pub fn present_nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> + Clone {
        self.nodes().filter(|(_, node)| !node.is_absent())
    }

    /// Like [`Self::find`], but `None` for an [absent](Node::is_absent) node.
    pub fn find_present(&self, name: &str) -> Option<NodeId> {
        self.find(name).filter(|&id| !self[id].is_absent())
    }

    fn find_even_removed(&self, name: &str) -> Option<NodeId> {
        self.names.find(hash_of(name), |&id| *self[id].name == *name).copied()
    }

    #[inline]
    pub fn dtype_of(&self, value: Value) -> Option<DType> {
        self[value.node].output_type(value.port())
    }

    /// Reserves capacity for these nodes and some that passes will add, since growing would move them all.
    pub fn reserve(&mut self, nodes: usize) {
        let nodes = nodes + nodes / 4;
        self.nodes.reserve(nodes);
        self.names.reserve(nodes, |id| hash_of(&self.nodes[id.index()].name));
    }

    /// Adds a node without edges; `None` if the name is or was taken.
    pub fn add_named(&mut self, name: &str, operation: Operation) -> Option<NodeId> {
        let nodes = &mut self.nodes;
        let Entry::Vacant(slot) = self.names.entry(
            hash_of(name),
            |id| *nodes[id.index()].name == *name,
            |id| hash_of(&nodes[id.index()].name),
        ) else {
            return None;
        };
        let id = NodeId(u32::try_from(nodes.len()).expect("a graph has fewer than 2^32 nodes"));
        slot.insert(id);
        self.op_set.insert(&operation);
        nodes.push(Node::new(name.into(), operation));
        self.is_live.push(true);
        self.present += 1;
        self.revision += 1;
        Some(id)
    }

    /// Adds a node named `name`, with a numeric suffix if that name is taken.
    pub fn add(&mut self, name: &str, operation: Operation, inputs: &[Value]) -> NodeId {
        let numbered = self.find_even_removed(name).map(|_| self.numbered(name));
        let id = self.add_named(numbered.as_deref().unwrap_or(name), operation).expect("the name is free");
        self.set_inputs(id, inputs);
        id
    }

    /// `name` with a numeric suffix that was never used.
    fn numbered(&self, name: &str) -> String {
        // Small suffixes are readable. Past the first few, starting at the node count avoids a quadratic search.
        let mut numbered = (1..8).chain(self.nodes.len()..).map(|number| format!("{name}_{number}"));
        numbered.find(|name| self.find_even_removed(name).is_none()).expect("numbers do not run out")
    }

    /// Renames a node, also in colocation constraints. Another node that has this name gets a numeric suffix.
    pub fn rename(&mut self, id: NodeId, name: &str) {
        match self.find_even_removed(name) {
            Some(holder) if holder == id => return,
            Some(holder) => self.rename(holder, &self.numbered(name)),
            None => {}
        }
        let old = self.set_name(id, name);
        self.rename_in_colocation(&FxHashMap::from_iter([(old, id)]));
    }

    /// Appends `suffix` to each node's name, and a number too if that name is taken.
    pub fn rename_all(&mut self, ids: &[NodeId], suffix: &str) {
        let rename = |&id: &NodeId| {
            let name = format!("{}{suffix}", self[id].name);
            let name = if self.find_even_removed(&name).is_some() { self.numbered(&name) } else { name };
            (self.set_name(id, &name), id)
        };
        let old_names = ids.iter().map(rename).collect();
        self.rename_in_colocation(&old_names);
    }

    /// Returns the former name.
    fn set_name(&mut self, id: NodeId, name: &str) -> Box<str> {
        self.edit(id).is_assumed = false;
        let old = std::mem::replace(&mut self.edit(id).name, name.into());
        self.names.find_entry(hash_of(&old), |&other| other == id).expect("every node is listed").remove();
        self.names.insert_unique(hash_of(name), id, |id| hash_of(&self.nodes[id.index()].name));
        self[id].successors().collect::<Vec<_>>().into_iter().for_each(|user| _ = self.edit(user));
        old
    }

    /// Adds a copy of a node of any graph, with its device and debug info but no edges, and not preserved.
    pub fn add_copy(&mut self, name: &str, original: &Node) -> NodeId {
        let id = self.add(name, original.operation.clone(), &[]);
        let copy = &mut self.nodes[id.index()];
        (copy.device, copy.origin, copy.is_retyped) =
            (original.device.clone(), original.origin.clone(), original.is_retyped);
        id
    }

    /// Removes a node, with the edges into it.
    ///
    /// # Panics
    /// If it still has consumers or control dependents.
    pub fn remove(&mut self, id: NodeId) {
        self.remove_all(&[id]);
    }

    /// Removes nodes that may use each other.
    ///
    /// # Panics
    /// If another node uses one of them.
    pub fn remove_all(&mut self, ids: &[NodeId]) {
        for &id in ids {
            self.set_inputs(id, &[]);
            self.clear_controls(id);
        }
        for &id in ids {
            let node = self.edit(id);
            assert!(node.is_unused(), "{:?} is removed while in use", node.name);
            // Colocation is needed to repair the group later. Other attrs would keep weights in memory.
            match node.colocated_with().count() > 0 {
                true => node.operation.retain_attrs(|attr| attr.name() == colocation::ATTR),
                false => node.operation.clear(),
            }
            (node.origin, node.control) = (Bytes::new(), None);
            if std::mem::replace(&mut node.presence, Presence::Removed) == Presence::Present {
                self.present -= 1;
            }
            self.is_live[id.index()] = false;
        }
    }

    /// Replaces the node's op and attrs, which may change its outputs. Its name, device and edges stay.
    pub fn set_operation(&mut self, id: NodeId, operation: Operation) {
        self.op_set.insert(&operation);
        let node = self.edit(id);
        (node.operation, node.is_retyped) = (operation, true);
        // In a function, an input string contains the producer's output name, so consumers must be re-encoded.
        for slot in 0..self[id].uses.len() {
            self.edit(self[id].uses[slot].node);
        }
    }

    /// Edits attrs in a way that leaves the node's outputs as they are.
    pub fn edit_attrs(&mut self, id: NodeId, edit: impl FnOnce(&mut Operation)) {
        edit(&mut self.edit(id).operation);
        self.op_set.insert(&self.nodes[id.index()]);
    }

    pub fn set_device(&mut self, id: NodeId, device: Option<Arc<str>>) {
        self.edit(id).device = device;
    }

    /// See [`Node::is_preserved`].
    pub fn preserve(&mut self, id: NodeId) {
        self.nodes[id.index()].is_preserved = true;
    }

    /// Whether [`Self::preserve`] was ever called.
    pub fn has_outputs(&self) -> bool {
        self.nodes.iter().any(|node| node.is_preserved)
    }

    /// Undoes [`Self::preserve`].
    pub fn release(&mut self, id: NodeId) {
        self.nodes[id.index()].is_preserved = false;
    }

    /// See [`Node::is_assumed`].
    pub fn mark_assumed(&mut self, id: NodeId) {
        self.nodes[id.index()].is_assumed = true;
    }

    /// See [`Node::is_fed`].
    pub fn mark_fed(&mut self, id: NodeId) {
        self.nodes[id.index()].is_fed = true;
    }

    /// The node that an input of `reader` names. If there is none, an absent node is added.
    pub(crate) fn find_or_add_absent(&mut self, name: &str, reader: NodeId) -> NodeId {
        // Most producers come just before their consumer, and so are in the CPU cache, unlike a large name table.
        let mut nearby = (reader.0.saturating_sub(4)..reader.0).rev().map(NodeId);
        let is_named =
            |&id: &NodeId| self[id].name.as_bytes().last() == name.as_bytes().last() && *self[id].name == *name;
        nearby.find(is_named).or_else(|| self.find(name)).unwrap_or_else(|| {
            let id = self.add(name, Operation::new(Op::Other), &[]);
            self.nodes[id.index()].presence = Presence::Absent;
            self.present -= 1;
            id
        })
    }

    /// Records that `origin` is the encoding of the node in its current state.
    pub(crate) fn set_origin(&mut self, id: NodeId, origin: Bytes) {
        let node = &mut self.nodes[id.index()];
        (node.origin, node.is_pristine) = (origin, true);
    }

    #[inline]
    fn edit(&mut self, id: NodeId) -> &mut Node {
        self.revision += 1;
        let node = &mut self.nodes[id.index()];
        node.is_pristine = false;
        node
    }
}
