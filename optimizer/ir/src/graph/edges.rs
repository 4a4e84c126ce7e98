//! Edits to data and control edges. Adding or removing one takes constant time, whatever the degree of its nodes.

use super::{Graph, NodeId, Use, Value, node::Link};

impl Graph {
    /// Replaces all the data inputs of a node.
    pub fn set_inputs(&mut self, id: NodeId, inputs: &[Value]) {
        for index in 0..self[id].inputs.len() {
            self.remove_use(Use { node: id, index: index as u32 });
        }
        let node = self.edit(id);
        node.inputs.clear();
        node.use_slots.clear();
        for &input in inputs {
            self.push_input(id, input);
        }
    }

    pub fn push_input(&mut self, id: NodeId, input: Value) {
        let slot = self.add_use(Use { node: id, index: self[id].inputs.len() as u32 }, input);
        let node = self.edit(id);
        node.inputs.push(input);
        node.use_slots.push(slot);
    }

    pub fn set_input(&mut self, id: NodeId, index: usize, input: Value) {
        let used = Use { node: id, index: index as u32 };
        self.remove_use(used);
        let slot = self.add_use(used, input);
        let node = self.edit(id);
        (node.inputs[index], node.use_slots[index]) = (input, slot);
    }

    /// The output that a use reads.
    #[inline]
    pub fn value_read_by(&self, used: Use) -> Value {
        self[used.node].inputs[used.index()]
    }

    /// The data inputs that read this one output.
    pub fn uses_of(&self, value: Value) -> impl Iterator<Item = Use> + Clone {
        self[value.node].uses.iter().copied().filter(move |&used| self.value_read_by(used) == value)
    }

    fn add_use(&mut self, used: Use, input: Value) -> u32 {
        let uses = &mut self.nodes[input.node.index()].uses;
        uses.push(used);
        uses.len() as u32 - 1
    }

    fn remove_use(&mut self, used: Use) {
        let (producer, slot) = (self.value_read_by(used).node, self[used.node].use_slots[used.index()]);
        let uses = &mut self.nodes[producer.index()].uses;
        uses.swap_remove(slot as usize);
        if let Some(&moved) = uses.get(slot as usize) {
            self.nodes[moved.node.index()].use_slots[moved.index()] = slot;
        }
    }

    pub fn has_control_edges(&self) -> bool {
        self.control_edges > 0
    }

    /// Whether `id` has a control input from `source`.
    pub fn has_control(&self, id: NodeId, source: NodeId) -> bool {
        self.control_slot(id, source).is_some()
    }

    /// Adds a control input from `source` to `id`, unless it already exists.
    pub fn add_control(&mut self, id: NodeId, source: NodeId) {
        if !self.has_control(id, source) {
            let (input_slot, user_slot) = (self[id].controls().len() as u32, self[source].control_users().len() as u32);
            self.edit(id).control_mut().inputs.push(Link { node: source, twin: user_slot });
            self.nodes[source.index()].control_mut().users.push(Link { node: id, twin: input_slot });
            self.control_edges += 1;
        }
    }

    pub fn remove_control(&mut self, id: NodeId, source: NodeId) {
        if let Some(slot) = self.control_slot(id, source) {
            self.remove_control_at(id, slot);
        }
    }

    /// Drops the control inputs of `id` for which `keep` is false.
    pub fn retain_controls(&mut self, id: NodeId, mut keep: impl FnMut(&Self, NodeId) -> bool) {
        for slot in (0..self[id].control_links().len()).rev() {
            if !keep(self, self[id].control_links()[slot].node) {
                self.remove_control_at(id, slot);
            }
        }
    }

    pub fn clear_controls(&mut self, id: NodeId) {
        self.retain_controls(id, |_, _| false);
    }

    /// Searches from the end with fewer edges.
    fn control_slot(&self, id: NodeId, source: NodeId) -> Option<usize> {
        let (inputs, users) = (self[id].control_links(), self[source].control_user_links());
        if inputs.len() <= users.len() {
            inputs.iter().position(|link| link.node == source)
        } else {
            users.iter().find(|link| link.node == id).map(|link| link.twin as usize)
        }
    }

    fn remove_control_at(&mut self, id: NodeId, slot: usize) {
        self.control_edges -= 1;
        let inputs = &mut self.edit(id).control_mut().inputs;
        let removed = inputs.swap_remove(slot);
        if let Some(&moved) = inputs.get(slot) {
            self.nodes[moved.node.index()].control_mut().users[moved.twin as usize].twin = slot as u32;
        }
        let users = &mut self.nodes[removed.node.index()].control_mut().users;
        users.swap_remove(removed.twin as usize);
        if let Some(&moved) = users.get(removed.twin as usize) {
            self.nodes[moved.node.index()].control_mut().inputs[moved.twin as usize].twin = removed.twin;
        }
    }
}
